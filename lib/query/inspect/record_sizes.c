#include "query/inspect/record_sizes.h"

#include "base/running_stats.h"
#include "query/plan/cursor.h"
#include "query/plan/plan_open.h"

/* Off-CPU stacks are stored as samples, but get a row of their own. */
enum {
    BLOCKING_SIZES = RECORD_TYPE_COUNT
};

static void measure_shard(struct query_plan *plan, struct shard *shard, void *context) {
    struct running_stats *totals = context, sizes[BLOCKING_SIZES + 1] = {0};
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++) {
        g_autoptr(cursor) cursor = cursor_new(plan, shard, ring);
        const struct record *record = &cursor->record;
        for (enum cursor_step step; (step = cursor_next(cursor));) {
            if (step != CURSOR_RECORD || !cursor_is_inside(cursor) ||
                (plan->filters_tasks && !cursor_selected_ref(cursor)))
                continue;
            bool is_blocking = record->type == RECORD_SAMPLE && record->sample.flags & SAMPLE_BLOCKING;
            running_stats_add(&sizes[is_blocking ? BLOCKING_SIZES : record->type], cursor_record_size(cursor));
        }
    }
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&plan->mutex);
    for (unsigned type = 0; type <= BLOCKING_SIZES; type++)
        running_stats_merge(&totals[type], sizes[type]);
}

int query_sizes(const struct request *request, struct answer *answer, GError **error) {
    g_autoptr(query_plan) plan = NULL;
    int r = plan_open(request, RING_BIT(RING_COUNT) - 1, answer, &plan, error);
    if (r < 0)
        return r;
    struct running_stats sizes[BLOCKING_SIZES + 1] = {0};
    plan_each_shard(plan, measure_shard, sizes);
    plan_finish(plan);
    for (unsigned type = 0; type <= BLOCKING_SIZES; type++) {
        json_object *row = doc_append_map(answer->rows);
        doc_set_string(row, "type", type == BLOCKING_SIZES ? "blocking" : record_type_name(type));
        doc_set_string(row, "kind", "record");
        running_stats_describe_whole(sizes[type], row);
    }
    answer_note(answer,
                "sizes are in bytes; a record's is before compression, and without the names that it refers to");
    ANSWER_COLUMNS(answer, {"kind", "KIND"}, {"type", "TYPE"}, {"count", "COUNT", COLUMN_COUNT},
                   {"min", "MIN", COLUMN_COUNT}, {"max", "MAX", COLUMN_COUNT}, {"mean", "MEAN", COLUMN_REAL},
                   {"stddev", "STDDEV", COLUMN_REAL}, {"sum", "SUM", COLUMN_COUNT});
    return 0;
}
