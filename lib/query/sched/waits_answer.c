#include "query/sched/waits_answer.h"

#include <math.h>

#include "query/plan/grouping.h"
#include "query/sched/disk_use.h"

enum {
    WAKERS_KEPT = 8,
    DEVICE_USERS_KEPT = 5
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

/* For the report, the module of each frame, and whether that is a library. */
static void describe_modules(const struct wait_place *place, json_object *row) {
    json_object *modules = doc_add_list(row, "modules"), *libraries = doc_add_list(row, "libraries");
    for (unsigned i = 0; place && i < place->stack->len; i++) {
        const struct source_location *location = place->stack->pdata[i];
        json_object_array_add(modules, json_object_new_string(location->module));
        json_object_array_add(libraries, json_object_new_boolean(location->is_library));
    }
}

static void describe_link(const struct chain_link *link, json_object *entry) {
    static const char *const states[ACTIVITY_COUNT] = {"running", "waiting", "blocked"};
    row_set_if(entry, "tid", link->pid, link->tid);
    row_set_if(entry, "pid", link->pid, link->pid);
    doc_set_string(entry, "comm", link->comm);
    doc_set_string(entry, "state", link->is_asleep ? "asleep" : states[link->activity]);
    doc_set_string(entry, "function", link->function);
    doc_set_string(entry, "operation", link->operation);
    doc_set_string(entry, "device", link->device);
}

static void describe_long_wait(const struct long_wait *wait, const struct wait_place *place, int64_t start_ns,
                               json_object *entry) {
    doc_set_int(entry, "time_ns", wait->start_ns - start_ns);
    doc_set_int(entry, "duration_ns", wait->end_ns - wait->start_ns);
    row_set_task(entry, wait->ref->info);
    json_object *waker = doc_add_map(entry, "waker"), *stack = doc_add_list(entry, "waker_stack"),
                *chain = doc_add_list(entry, "chain");
    row_set_task(waker, wait->waker ? wait->waker->info : NULL);
    doc_set_string(waker, "kind", waker_kind_name(wait->waker_kind));
    for (unsigned i = 0; wait->waker_stack && i < wait->waker_stack->len; i++)
        json_object_array_add(stack, json_object_new_string(wait->waker_stack->pdata[i]));
    for (unsigned i = 0; i < wait->chain_length; i++)
        describe_link(&wait->chain[i], doc_append_map(chain));
    g_autofree char *text = wait_chain_text(wait, place && place->kind == STACK_LOCK);
    doc_set_string(entry, "chain_text", text);
}

static void describe_details(const struct wait_row *waits, int64_t start_ns, json_object *row) {
    row_set_if(row, "max_ns", waits->max_ns, waits->max_ns);
    doc_set_bool(row, "lock", waits->place && waits->place->kind == STACK_LOCK);
    doc_set_string(row, "device", waits->device);
    doc_set_string(row, "operation", waits->place ? waits->place->operation : NULL);
    json_object *users = doc_add_list(row, "device_users"), *longest = doc_add_list(row, "longest");
    for (unsigned i = 0; waits->device_users && i < MIN(waits->device_users->len, DEVICE_USERS_KEPT); i++) {
        const struct disk_use *use = &g_array_index(waits->device_users, struct disk_use, i);
        json_object *entry = doc_append_map(users);
        row_set_if(entry, "pid", use->pid, use->pid);
        doc_set_string(entry, "comm", use->comm);
        doc_set_int(entry, "requests", use->requests);
        doc_set_int(entry, "bytes", use->bytes);
    }
    for (unsigned i = 0; i < waits->longest->len; i++)
        describe_long_wait(&g_array_index(waits->longest, struct long_wait, i), waits->place, start_ns,
                           doc_append_map(longest));
}

static void describe(const struct wait_row *waits, const struct waits_result *result, json_object *row) {
    describe_place(waits->place, row);
    if (result->plan->buckets.bucket_ns)
        describe_modules(waits->place, row);
    describe_details(waits, result->plan->start_ns, row);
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
    row_set_share(row, "share", waits->ns, result->total_ns);
}

int query_waits(const struct request *request, struct answer *answer, GError **error) {
    g_autoptr(waits_result) result = NULL;
    int r = waits_analyze(request, answer, &result, error);
    if (r != 0)
        return r;
    for (unsigned i = 0; i < result->rows->len; i++)
        describe(&g_array_index(result->rows, struct wait_row, i), result, doc_append_map(answer->rows));
    row_set_share(answer->quality, "sampled_share", result->sampled_ns, result->total_ns);
    ANSWER_COLUMNS(answer, {"function"}, {"object"}, {"file"}, {"line"}, {"count"}, {"blocked_ns"}, {"share"}, {"idle"},
                   {"estimated"}, {"tids"}, {"wakers"}, {"stack"}, {"max_ns"}, {"device"}, {"operation"}, {"lock"},
                   {"device_users"}, {"longest"});
    return 0;
}
