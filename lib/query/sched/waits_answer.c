#include "query/sched/waits_answer.h"

#include <math.h>

#include "query/plan/grouping.h"

enum {
    WAKERS_KEPT = 8
};

static void describe_place(const struct wait_place *place, json_object *row) {
    doc_set_string(row, "function", place ? place->function : NULL);
    doc_set_string(row, "object", place ? place->object : NULL);
    row_set_line(row, place ? place->location : &(struct source_location){0});
    json_object *stack = doc_add_list(row, "stack");
    for (unsigned i = 0; place && i < place->stack->len; i++)
        json_object_array_add(
            stack, json_object_new_string(((const struct source_location *)place->stack->pdata[i])->function));
    doc_set_bool(row, "idle", place && place->is_idle);
}

static void describe(const struct wait_row *waits, double total_ns, json_object *row) {
    describe_place(waits->place, row);
    doc_set_bool(row, "estimated", waits->is_estimated);
    json_object *wakers = doc_add_list(row, "wakers"), *tids = doc_add_list(row, "tids");
    for (unsigned i = 0; i < MIN(waits->wakers->len, WAKERS_KEPT); i++) {
        const struct wait_waker *waker = &g_array_index(waits->wakers, struct wait_waker, i);
        json_object *entry = doc_append_map(wakers);
        row_set_task(entry, waker->task);
        doc_set_string(entry, "kind", waker_kind_name(waker->kind));
        row_set_share(entry, "share", waker->ns, waits->ns);
    }
    for (unsigned i = 0; i < waits->tids->len; i++)
        json_object_array_add(tids, json_object_new_int64(g_array_index(waits->tids, uint32_t, i)));
    doc_set_int(row, "count", llround(waits->count));
    doc_set_int(row, "blocked_ns", llround(MIN(waits->ns, 9e18)));
    row_set_bucket_times(row, waits->bucket_times);
    row_set_share(row, "share", waits->ns, total_ns);
}

int query_waits(const struct request *request, struct answer *answer, GError **error) {
    g_autoptr(waits_result) result = NULL;
    int r = waits_analyze(request, answer, &result, error);
    if (r != 0)
        return r;
    for (unsigned i = 0; i < result->rows->len; i++)
        describe(&g_array_index(result->rows, struct wait_row, i), result->total_ns, doc_append_map(answer->rows));
    row_set_share(answer->quality, "sampled_share", result->sampled_ns, result->total_ns);
    ANSWER_COLUMNS(answer, {"function"}, {"object"}, {"file"}, {"line"}, {"count"}, {"blocked_ns"}, {"share"}, {"idle"},
                   {"estimated"}, {"tids"}, {"wakers"}, {"stack"});
    return 0;
}
