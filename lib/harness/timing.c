#include "harness/timing.h"

#include <math.h>

#include "base/order.h"
#include "base/short_name.h"
#include "base/text.h"

#define OPS_MAX 4e15
enum {
    NAMES_LISTED = 3,
    NAME_WIDTH = 50
};

struct remark {
    const char *text;
    GPtrArray *names;
};

static void remark_free(void *pointer) {
    struct remark *remark = pointer;
    g_ptr_array_unref(remark->names);
    g_free(remark);
}

static void timing_clear(void *pointer) {
    json_object_put(((struct timing *)pointer)->row);
}

struct timings *timings_new(void) {
    struct timings timings = {.rows = g_array_new(FALSE, FALSE, sizeof(struct timing)),
                              .windows = g_array_new(FALSE, FALSE, sizeof(struct benchmark_window)),
                              .remarks = g_ptr_array_new_with_free_func(remark_free),
                              .names = g_string_chunk_new(1024)};
    g_array_set_clear_func(timings.rows, timing_clear);
    return g_memdup2(&timings, sizeof timings);
}

void timings_free(struct timings *timings) {
    if (!timings)
        return;
    g_array_unref(timings->rows);
    g_array_unref(timings->windows);
    g_ptr_array_unref(timings->remarks);
    g_string_chunk_free(timings->names);
    g_free(timings);
}

void timings_add(struct timings *timings, struct timing timing) {
    if (!timings)
        return;
    timing.name = g_string_chunk_insert_const(timings->names, timing.name);
    timing.row = json_object_get(timing.row);
    if (!(timing.ops > 0 && timing.ops < OPS_MAX && timing.ns > 0 && timing.ns < OPS_MAX))
        timing.ops = timing.ns = 0;
    g_array_append_val(timings->rows, timing);
}

void timings_remark(struct timings *timings, const char *name, const char *remark) {
    unsigned at = 0;
    while (at < timings->remarks->len && !g_str_equal(((struct remark *)timings->remarks->pdata[at])->text, remark))
        at++;
    if (at == timings->remarks->len)
        g_ptr_array_add(timings->remarks,
                        g_memdup2(&(struct remark){remark, g_ptr_array_new()}, sizeof(struct remark)));
    GPtrArray *names = ((struct remark *)timings->remarks->pdata[at])->names;
    char *kept = g_string_chunk_insert_const(timings->names, name);
    if (!g_ptr_array_find(names, kept, NULL))
        g_ptr_array_add(names, kept);
}

char *timings_describe_remarks(const struct timings *timings) {
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < timings->remarks->len; i++) {
        const struct remark *remark = timings->remarks->pdata[i];
        const char *listed[NAMES_LISTED + 1] = {0};
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        g_ptr_array_extend(names, remark->names, NULL, NULL);
        memcpy(listed, names->pdata, MIN(names->len, NAMES_LISTED) * sizeof *listed);
        g_auto(GStrv) shortened = short_names(listed, NAME_PLAIN, NAME_WIDTH);
        memcpy(names->pdata, shortened, g_strv_length(shortened) * sizeof *shortened);
        g_autofree char *list = text_join_some(names, NAMES_LISTED);
        g_string_append_printf(text, "%s%s: %s", i ? "; " : "", list, remark->text);
    }
    return g_string_free(text, !text->len);
}

static int compare_starts(const void *left, const void *right) {
    const struct benchmark_window *a = left, *b = right;
    return ORDER_OF(a->from_ns, b->from_ns);
}

static void append_numbers(json_object *list, const int64_t *numbers, size_t count) {
    json_object *item = json_object_new_array();
    for (size_t i = 0; i < count; i++)
        json_object_array_add(item, json_object_new_int64(numbers[i]));
    json_object_array_add(list, item);
}

json_object *timings_to_marks(struct timings *timings, int64_t start_ns) {
    if (!timings->windows->len)
        return NULL;
    g_array_sort(timings->windows, compare_starts);
    json_object *marks = json_object_new_object();
    doc_set_string(marks, "harness", timings->harness);
    json_object *names = doc_add_list(marks, "names"), *phases = doc_add_list(marks, "phases");
    g_autoptr(GHashTable) numbers = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree double *totals = g_new0(double, timings->windows->len);
    const struct benchmark_window *all = (const void *)timings->windows->data, *end = all + timings->windows->len;
    for (const struct benchmark_window *window = all; window < end; window++) {
        unsigned number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, window->name));
        if (!number) {
            json_object_array_add(names, json_object_new_string(window->name));
            number = (unsigned)doc_length(names);
            g_hash_table_insert(numbers, (char *)window->name, GUINT_TO_POINTER(number));
        }
        int64_t ops = llround(fmin(window->ops, OPS_MAX));
        totals[number - 1] += ops > 0 ? (double)ops : (double)NAN;
        append_numbers(phases, (int64_t[]){number, window->from_ns - start_ns, ops, window->fork}, 4);
        if (window + 1 == end || window[1].from_ns > window->to_ns)
            append_numbers(phases, (int64_t[]){0, window->to_ns - start_ns}, 2);
    }
    json_object *ops = doc_add_list(marks, "ops");
    for (unsigned i = 0; i < doc_length(names); i++)
        if (!isnan(totals[i]))
            append_numbers(ops, (int64_t[]){i + 1, llround(fmin(totals[i], OPS_MAX))}, 2);
    return marks;
}
