#include "query/inspect/store_status.h"

#include "base/units.h"
#include "host/status_row.h"
#include "query/plan/cursor.h"
#include "query/plan/plan_open.h"

/* The daemon's cost is given for this much of the newest history. */
#define COST_WINDOW_NS (60 * NS_PER_S)

static struct ring_status measure_ring(const struct query_plan *plan, enum ring_kind ring) {
    int64_t start_ns = INT64_MAX, end_ns = INT64_MIN;
    uint64_t size = 0;
    for (const struct shard *shard = plan->shards; shard < plan->shards + plan->shard_count; shard++) {
        const struct segment_range *ranges = (const void *)shard->segment_ranges[ring]->data;
        for (unsigned i = 0; i < shard->segment_ranges[ring]->len; i++) {
            const struct segment *segment = ranges[i].segment;
            if (i > 0 && segment == ranges[i - 1].segment)
                continue;
            start_ns = MIN(start_ns, segment->start_ns + segment->wall_offset_ns);
            end_ns = MAX(end_ns, segment->end_ns + segment->wall_offset_ns);
            size += segment->size;
        }
    }
    return (struct ring_status){start_ns, end_ns, size};
}

static struct ring_status measure_tier(const struct store *store, const struct rollup_index *index,
                                       enum rollup_tier tier) {
    struct ring_status status = {INT64_MAX, INT64_MIN};
    FOR_EACH_ROLLUP_FILE (file, index, tier) {
        g_autofree char *name = rollup_file_name(*file);
        int64_t size = store_file_size(store, name);
        status = (struct ring_status){MIN(status.start_ns, file->start_ns), MAX(status.end_ns, file->end_ns),
                                      status.bytes + (uint64_t)MAX(size, 0)};
    }
    return status;
}

/* `key` is "ring" or "rollups". */
static void describe_history(const char *key, const char *name, struct ring_status status, json_object *rows) {
    g_autofree char *check = g_strdup_printf("%s history", name);
    if (status.start_ns > status.end_ns) {
        status_row_add(rows, check, true, NULL, "none");
        return;
    }
    g_autofree char *since = clock_format_local(status.start_ns),
                    *span = format_duration(status.end_ns - status.start_ns), *bytes = format_size(status.bytes);
    json_object *row = status_row_add(rows, check, true, NULL, "spans %s from %s, in %s", span, since, bytes);
    doc_set_string(row, key, name);
    doc_set_int(row, "span_ns", status.end_ns - status.start_ns);
    doc_set_int(row, "bytes", (int64_t)status.bytes);
}

static void measure_cost(struct query_plan *plan, struct store_status *status) {
    for (const struct shard *shard = plan->shards; shard < plan->shards + plan->shard_count; shard++) {
        GArray *ranges = shard->segment_ranges[RING_SUMMARY];
        for (unsigned i = 0; i < ranges->len; i++) {
            struct segment_range *range = &g_array_index(ranges, struct segment_range, i);
            range->from_ns = MAX(range->from_ns, plan->end_ns - COST_WINDOW_NS);
        }
        g_autoptr(cursor) cursor = cursor_new(plan, shard, RING_SUMMARY);
        for (enum cursor_step step; (step = cursor_next(cursor));) {
            if (step != CURSOR_RECORD || cursor->record.type != RECORD_COST)
                continue;
            status->daemon_cost.cpu_ns += cursor->record.cost.cpu_ns;
            status->daemon_cost.wall_ns += cursor->record.duration_ns;
            status->daemon_cost.kernel_ns += cursor->record.cost.kernel_ns;
            status->daemon_cost.resident_bytes =
                MAX(status->daemon_cost.resident_bytes, cursor->record.cost.resident_bytes);
        }
    }
}

double store_status_overhead(const struct store_status *status) {
    return ((double)status->daemon_cost.cpu_ns + (double)status->daemon_cost.kernel_ns) /
           (double)status->daemon_cost.wall_ns / MAX(status->shard_count, 1);
}

static void describe_cost(const struct store_status *status, json_object *rows) {
    int64_t cpu_ns = status->daemon_cost.cpu_ns, wall_ns = status->daemon_cost.wall_ns;
    uint64_t resident_bytes = status->daemon_cost.resident_bytes;
    if (wall_ns == 0)
        return;
    g_autofree char *memory = format_size(resident_bytes), *span = format_duration(wall_ns);
    json_object *row =
        status_row_add(rows, "daemon cost", true, NULL, "%.2f%% of one CPU and %s over the last %s recorded",
                       100.0 * (double)cpu_ns / (double)wall_ns, memory, span);
    row_set_share(row, "cpu_share", (double)cpu_ns, (double)wall_ns);
    doc_set_int(row, "resident_bytes", (int64_t)resident_bytes);
    double kernel_share = (double)status->daemon_cost.kernel_ns / (double)wall_ns;
    row = status_row_add(rows, "recording cost", true, NULL,
                         "%.2f%% of the host: the daemon, and about %.2f%% of one CPU in the kernel",
                         100 * store_status_overhead(status), 100 * kernel_share);
    doc_set_double(row, "overhead_share", store_status_overhead(status));
    doc_set_double(row, "kernel_cpu_share", kernel_share);
    doc_set_int(row, "kernel_ns", status->daemon_cost.kernel_ns);
}

int store_status_read(const struct request *request, struct answer *answer, struct store_status *ret_status,
                      GError **error) {
    struct request whole = *request;
    whole.is_whole_store = true;
    g_autoptr(query_plan) plan = NULL;
    int r = plan_open(&whole, RING_BIT(RING_COUNT) - 1, answer, &plan, error);
    if (r < 0)
        return r;
    g_autoptr(GArray) runs = run_list(plan->store);
    *ret_status = (struct store_status){plan->shard_count, runs->len, plan->store->max_size};
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
        ret_status->rings[ring] = measure_ring(plan, ring);
    auto_rollup_index struct rollup_index index = rollup_index_read(plan->store);
    ret_status->minutes = measure_tier(plan->store, &index, TIER_MINUTE);
    ret_status->hours = measure_tier(plan->store, &index, TIER_HOUR);
    measure_cost(plan, ret_status);
    return 0;
}

int query_store_status(const struct request *request, struct answer *answer, GError **error) {
    struct store_status status = {0};
    int r = store_status_read(request, answer, &status, error);
    if (r < 0)
        return r;
    g_autofree char *budget = format_size(status.budget_bytes);
    json_object *row =
        status_row_add(answer->rows, "store", true, NULL, "%s: %u shards and %u runs, under a budget of %s",
                       request->store, status.shard_count, status.run_count, budget);
    doc_set_int(row, "budget_bytes", (int64_t)status.budget_bytes);
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
        describe_history("ring", ring_kind_name(ring), status.rings[ring], answer->rows);
    if (status.minutes.bytes)
        describe_history("rollups", "minute", status.minutes, answer->rows);
    if (status.hours.bytes)
        describe_history("rollups", "hour", status.hours, answer->rows);
    describe_cost(&status, answer->rows);
    return 0;
}
