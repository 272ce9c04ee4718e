#include "import/perf_data_order.h"

#include "base/clock.h"
#include "base/units.h"

#define HELD_SIZE_MAX (128 * MIB)

/* The file has no checksums, so only nonsense gives damage away. */
#define TIME_MAX_NS (INT64_C(1) << 61)
#define DURATION_MAX_NS (NS_PER_S * 86400 * 90)

struct held_record {
    const struct perf_data_event *event;
    int64_t time_ns;
    size_t size;
    uint8_t raw[];
};

struct replay {
    const struct perf_data *data;
    perf_data_visitor *visit;
    void *context;
    struct perf_omissions omissions;
    int64_t first_ns;

    GPtrArray *held; /* NULL for the order of the file */
    size_t held_size;
    int64_t latest_ns, round_ns;
};

static int compare_times(const void *left, const void *right) {
    const struct held_record *a = *(const struct held_record *const *)left,
                             *b = *(const struct held_record *const *)right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

/* Visits the held records up to a time, and on until no more than `size_max` is held. The sort is stable. */
static void release(struct replay *replay, int64_t until_ns, size_t size_max) {
    g_ptr_array_sort(replay->held, compare_times);
    unsigned count = 0;
    for (; count < replay->held->len; count++) {
        const struct held_record *held = replay->held->pdata[count];
        if (held->time_ns > until_ns && replay->held_size <= size_max)
            break;
        struct perf_record record;
        perf_record_parse(&held->event->attr, span_of(held->raw, held->size), &record);
        replay->visit(replay->context, held->event, &record);
        replay->held_size -= sizeof *held + held->size;
    }
    if (count)
        g_ptr_array_remove_range(replay->held, 0, count);
}

static void hold(struct replay *replay, const struct perf_data_event *event, int64_t time_ns, struct span raw) {
    struct held_record *held = g_malloc(sizeof *held + span_left(&raw));
    *held = (struct held_record){event, time_ns, span_left(&raw)};
    memcpy(held->raw, raw.at, held->size);
    g_ptr_array_add(replay->held, held);
    replay->latest_ns = MAX(replay->latest_ns, time_ns);
    replay->held_size += sizeof *held + held->size;
    if (replay->held_size > HELD_SIZE_MAX)
        release(replay, 0, HELD_SIZE_MAX / 2);
}

static bool makes_sense(struct replay *replay, const struct perf_data_event *event, const struct perf_record *record) {
    /* perf gives the records that it makes up a CPU of -1 at times. */
    if (record->time_ns == 0 && record->type != PERF_RECORD_SAMPLE)
        return true;
    if (record->cpu >= PERF_DATA_CPUS_MAX || record->time_ns < 0 || record->time_ns >= TIME_MAX_NS)
        return false;
    if (!(event->attr.sample_type & PERF_SAMPLE_TIME))
        return true;
    replay->first_ns = replay->first_ns ?: record->time_ns;
    return record->time_ns && ABS(record->time_ns - replay->first_ns) < DURATION_MAX_NS;
}

static void take_record(void *context, struct span raw) {
    struct replay *replay = context;
    struct perf_event_header header;
    memcpy(&header, raw.at, sizeof header);
    /* In a round perf empties each ring once, so nothing can still come from before the end of the one before. */
    if (header.type == PERF_DATA_FINISHED_ROUND && replay->held) {
        release(replay, replay->round_ns, SIZE_MAX);
        replay->round_ns = replay->latest_ns;
    }
    if (header.type >= PERF_DATA_ATTR)
        return;
    const struct perf_data_event *event = perf_data_event_of(replay->data, raw);
    struct perf_record record;
    if (!event || perf_record_parse(&event->attr, raw, &record) < 0 || !makes_sense(replay, event, &record))
        replay->omissions.damaged_records++;
    else if (replay->held && record.time_ns)
        hold(replay, event, record.time_ns, raw);
    else
        replay->visit(replay->context, event, &record);
}

static int walk(struct replay *replay, GError **error) {
    const struct perf_data *data = replay->data;
    replay->first_ns = data->first_sample_ns > 0 && data->first_sample_ns < TIME_MAX_NS ? data->first_sample_ns : 0;
    return perf_data_walk(data->fd, data->offset, data->size, take_record, replay, &replay->omissions, error);
}

int perf_data_scan(const struct perf_data *data, perf_data_visitor *visit, void *context,
                   struct perf_omissions *ret_omissions, GError **error) {
    struct replay replay = {data, visit, context};
    int r = walk(&replay, error);
    if (r == 0)
        *ret_omissions = replay.omissions;
    return r;
}

int perf_data_replay(const struct perf_data *data, perf_data_visitor *visit, void *context) {
    g_autoptr(GPtrArray) held = g_ptr_array_new_with_free_func(g_free);
    struct replay replay = {data, visit, context, .held = held};
    int r = walk(&replay, NULL);
    release(&replay, INT64_MAX, 0);
    return r;
}
