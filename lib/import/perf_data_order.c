#include "import/perf_data_order.h"

#include "base/clock.h"
#include "base/order.h"
#include "base/units.h"

#define QUEUED_SIZE_MAX (128 * MIB)

/* The file has no checksums, so damage shows only as implausible values. */
#define TIME_MAX_NS (INT64_C(1) << 61)
#define DURATION_MAX_NS (NS_PER_S * 86400 * 90)

struct pending_record {
    const struct perf_data_event *event;
    int64_t time_ns;
    size_t size;
    uint8_t raw[];
};

struct record_sorter {
    const struct perf_data *data;
    perf_data_visitor *visit;
    void *context;
    struct perf_omissions omissions;
    int64_t first_ns;

    GPtrArray *queue; /* NULL for the order of the file */
    size_t queued_size;
    int64_t latest_ns, round_ns;
};

static int compare_times(const void *left, const void *right) {
    const struct pending_record *const *a = left, *const *b = right;
    return ORDER_OF((*a)->time_ns, (*b)->time_ns);
}

/* Visits the queued records up to a time, and further until at most `size_max` bytes remain. The sort is stable. */
static void flush_queue(struct record_sorter *sorter, int64_t until_ns, size_t size_max) {
    g_ptr_array_sort(sorter->queue, compare_times);
    unsigned count = 0;
    for (; count < sorter->queue->len; count++) {
        const struct pending_record *pending = sorter->queue->pdata[count];
        if (pending->time_ns > until_ns && sorter->queued_size <= size_max)
            break;
        struct perf_record record;
        perf_record_parse(&pending->event->attr, span_of(pending->raw, pending->size), &record);
        sorter->visit(sorter->context, pending->event, &record);
        sorter->queued_size -= sizeof *pending + pending->size;
    }
    if (count)
        g_ptr_array_remove_range(sorter->queue, 0, count);
}

static void enqueue(struct record_sorter *sorter, const struct perf_data_event *event, int64_t time_ns,
                    struct span raw) {
    struct pending_record *pending = g_malloc(sizeof *pending + span_left(&raw));
    *pending = (struct pending_record){event, time_ns, span_left(&raw)};
    memcpy(pending->raw, raw.at, pending->size);
    g_ptr_array_add(sorter->queue, pending);
    sorter->latest_ns = MAX(sorter->latest_ns, time_ns);
    sorter->queued_size += sizeof *pending + pending->size;
    if (sorter->queued_size > QUEUED_SIZE_MAX)
        flush_queue(sorter, 0, QUEUED_SIZE_MAX / 2);
}

static bool is_plausible(struct record_sorter *sorter, const struct perf_data_event *event,
                         const struct perf_record *record) {
    /* perf's synthesized records sometimes have a CPU of -1. */
    if (record->time_ns == 0 && record->type != PERF_RECORD_SAMPLE)
        return true;
    if (record->cpu >= PERF_DATA_CPUS_MAX || record->time_ns < 0 || record->time_ns >= TIME_MAX_NS)
        return false;
    if (!(event->attr.sample_type & PERF_SAMPLE_TIME))
        return true;
    sorter->first_ns = sorter->first_ns ?: record->time_ns;
    return record->time_ns && ABS(record->time_ns - sorter->first_ns) < DURATION_MAX_NS;
}

static void handle_record(void *context, struct span raw) {
    struct record_sorter *sorter = context;
    struct perf_event_header header;
    memcpy(&header, raw.at, sizeof header);
    /* perf drains each ring once a round, so no later record can predate the end of the previous round. */
    if (header.type == PERF_DATA_FINISHED_ROUND && sorter->queue) {
        flush_queue(sorter, sorter->round_ns, SIZE_MAX);
        sorter->round_ns = sorter->latest_ns;
    }
    if (header.type >= PERF_DATA_ATTR)
        return;
    const struct perf_data_event *event = perf_data_event_of(sorter->data, raw);
    struct perf_record record;
    if (!event || perf_record_parse(&event->attr, raw, &record) < 0 || !is_plausible(sorter, event, &record))
        sorter->omissions.damaged_records++;
    else if (sorter->queue && record.time_ns)
        enqueue(sorter, event, record.time_ns, raw);
    else
        sorter->visit(sorter->context, event, &record);
}

static int walk(struct record_sorter *sorter, GError **error) {
    const struct perf_data *data = sorter->data;
    sorter->first_ns = data->first_sample_ns > 0 && data->first_sample_ns < TIME_MAX_NS ? data->first_sample_ns : 0;
    return perf_data_walk(data->fd, data->offset, data->size, handle_record, sorter, &sorter->omissions, error);
}

int perf_data_scan(const struct perf_data *data, perf_data_visitor *visit, void *context,
                   struct perf_omissions *ret_omissions, GError **error) {
    struct record_sorter sorter = {data, visit, context};
    int r = walk(&sorter, error);
    if (r == 0)
        *ret_omissions = sorter.omissions;
    return r;
}

int perf_data_replay(const struct perf_data *data, perf_data_visitor *visit, void *context) {
    g_autoptr(GPtrArray) pending = g_ptr_array_new_with_free_func(g_free);
    struct record_sorter sorter = {data, visit, context, .queue = pending};
    int r = walk(&sorter, NULL);
    flush_queue(&sorter, INT64_MAX, 0);
    return r;
}
