#include "query/answer/gaps.h"

#include "base/clock.h"
#include "base/order.h"

#define SAME_GAP_NS NS_PER_MS

static int compare_gaps(const void *left, const void *right) {
    const struct gap *a = left, *b = right;
    int order = ORDER_OF(a->start_ns / SAME_GAP_NS, b->start_ns / SAME_GAP_NS) ?: strcmp(a->reason, b->reason);
    return order ?: (int)a->ring - (int)b->ring ?: (int)a->cpu - (int)b->cpu;
}

/* A failed write shows both as a loss and as unrecorded time. Trims the latter, so that it is reported once. */
static void trim_unrecorded_gaps(GArray *gaps, struct gap failure) {
    for (struct gap *gap = (void *)gaps->data, *end = gap + gaps->len; gap < end; gap++) {
        if (gap->cpu != failure.cpu || gap->ring != failure.ring || !g_str_equal(gap->reason, "not recorded"))
            continue;
        if (failure.start_ns <= gap->start_ns)
            gap->start_ns = MAX(gap->start_ns, failure.end_ns);
        else if (failure.end_ns >= gap->end_ns)
            gap->end_ns = MIN(gap->end_ns, failure.start_ns);
    }
}

static void merge_write_failures(GArray *gaps) {
    for (unsigned i = 0; i < gaps->len; i++)
        if (g_str_equal(g_array_index(gaps, struct gap, i).reason, lost_kind_name(LOST_ON_DISK)))
            trim_unrecorded_gaps(gaps, g_array_index(gaps, struct gap, i));
    for (unsigned i = gaps->len; i-- > 0;) {
        const struct gap *gap = &g_array_index(gaps, struct gap, i);
        if (gap->start_ns >= gap->end_ns && g_str_equal(gap->reason, "not recorded"))
            g_array_remove_index_fast(gaps, i);
    }
}

bool gap_is_throttle(const struct gap *gap) {
    return g_str_equal(gap->reason, lost_kind_name(LOST_THROTTLED));
}

bool gap_is_of_task_events(const struct gap *gap) {
    return g_str_equal(gap->reason, lost_kind_name(LOST_TASK_EVENTS));
}

bool gap_has_totals(const struct gap *gap) {
    return g_str_equal(gap->reason, lost_kind_name(LOST_OVER_BUDGET));
}

/* The daemon records such a gap a second at a time. The gaps must be sorted, and stay so. */
static void join_gaps_with_totals(GArray *gaps) {
    g_autoptr(GHashTable) last_of_cpu = g_hash_table_new(NULL, NULL);
    struct gap *all = (void *)gaps->data, *kept = all;
    for (const struct gap *gap = all; gap < all + gaps->len; gap++) {
        struct gap *last = gap_has_totals(gap) ? g_hash_table_lookup(last_of_cpu, GUINT_TO_POINTER(gap->cpu)) : NULL;
        if (last && gap->start_ns - last->end_ns <= SAME_GAP_NS) {
            last->end_ns = MAX(last->end_ns, gap->end_ns);
            continue;
        }
        if (gap_has_totals(gap))
            g_hash_table_insert(last_of_cpu, GUINT_TO_POINTER(gap->cpu), kept);
        *kept++ = *gap;
    }
    g_array_set_size(gaps, (unsigned)(kept - all));
}

/* Lost task events are written to the samples ring and again to the sched ring. The gaps must be sorted. */
static void count_task_events_once(GArray *gaps) {
    const struct gap *counted = NULL;
    for (struct gap *gap = (void *)gaps->data, *end = gap + gaps->len; gap < end; gap++) {
        if (!gap->lost || !gap_is_of_task_events(gap))
            continue;
        if (counted && counted->ring != gap->ring && counted->start_ns == gap->start_ns)
            gap->lost = 0;
        else
            counted = gap;
    }
}

static json_object *add_row(json_object *quality, const struct gap *gap, int64_t window_start_ns) {
    json_object *row = doc_append_map(doc_get(quality, "gaps"));
    doc_set_int(row, "time_ns", gap->start_ns - window_start_ns);
    doc_set_int(row, "duration_ns", gap->end_ns - gap->start_ns);
    doc_set_string(row, "reason", gap->reason);
    doc_set_string(row, "ring", ring_kind_name(gap->ring));
    doc_add_list(row, "cpus");
    return row;
}

/* Each CPU's throttles share one row, at the time of the first. `rows` maps a CPU to that row. */
static void add_throttle(GHashTable *rows, json_object *quality, const struct gap *gap, int64_t window_start_ns) {
    json_object *row = g_hash_table_lookup(rows, GUINT_TO_POINTER(gap->cpu));
    if (row) {
        row_add(row, "duration_ns", gap->end_ns - gap->start_ns);
    } else {
        g_hash_table_insert(rows, GUINT_TO_POINTER(gap->cpu), row = add_row(quality, gap, window_start_ns));
        json_object_array_add(doc_get(row, "cpus"), json_object_new_int64(gap->cpu));
    }
    row_add(row, "parts", 1);
    row_add(row, "lost_events", (int64_t)gap->lost);
    row_add(quality, "lost_events", (int64_t)gap->lost);
}

void gaps_report(GArray *gaps, int64_t window_start_ns, json_object *quality) {
    json_object *row = NULL;
    merge_write_failures(gaps);
    g_array_sort(gaps, compare_gaps);
    count_task_events_once(gaps);
    join_gaps_with_totals(gaps);
    const struct gap *last = NULL;
    g_autoptr(GHashTable) throttles = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < gaps->len; i++) {
        const struct gap *gap = &g_array_index(gaps, struct gap, i);
        if (gap_is_throttle(gap)) {
            add_throttle(throttles, quality, gap, window_start_ns);
            continue;
        }
        /* Two cursors that share a segment can both find its dictionary damaged. */
        if (last && !gap->lost && !compare_gaps(last, gap) && last->start_ns == gap->start_ns &&
            last->end_ns == gap->end_ns)
            continue;
        if (!last || last->ring != gap->ring || !g_str_equal(last->reason, gap->reason) || last->cpu >= gap->cpu ||
            gap->start_ns - last->start_ns > SAME_GAP_NS || ABS(gap->end_ns - last->end_ns) > SAME_GAP_NS)
            row = add_row(quality, gap, window_start_ns);
        json_object_array_add(doc_get(row, "cpus"), json_object_new_int64(gap->cpu));
        row_add(row, "lost_events", (int64_t)gap->lost);
        row_add(quality, "lost_events", (int64_t)gap->lost);
        last = gap;
    }
}

int64_t gaps_length_ns(const GArray *gaps, uint32_t cpu, const char *const *reasons) {
    int64_t ns = 0;
    for (const struct gap *gap = (const void *)gaps->data, *end = gap + gaps->len; gap < end; gap++)
        if (gap->cpu == cpu && (!reasons || g_strv_contains(reasons, gap->reason)))
            ns = MAX(ns, ns + (gap->end_ns - gap->start_ns));
    return ns;
}
