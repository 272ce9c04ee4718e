/* perf's own switch records, for a private daemon that may not use BPF. They cost more, and have no wake-ups. */
#include "base/units.h"
#include "daemon/collect/perf_stream.h"
#include "daemon/sources/sources.h"
#include "track/perf_switch_tracker.h"

#define RING_SIZE (4 * MIB)
enum {
    RING_PERCENT = 25
};

struct switch_source {
    struct overhead *overhead;
    struct perf_switch_tracker *tracker;
    GPtrArray *streams;
};

static void on_record(struct perf_stream *stream, const struct perf_record *record) {
    const struct switch_source *source = stream->context;
    overhead_charge(source->overhead, stream->cpu, record->time_ns, source->overhead->costs.record_ns);
    if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE ||
        record->type == PERF_RECORD_EXIT)
        perf_switch_tracker_apply(source->tracker, stream->cpu, record);
}

static void on_loss(struct perf_stream *stream, uint64_t count, int64_t start_ns, int64_t end_ns) {
    perf_switch_tracker_lose(((struct switch_source *)stream->context)->tracker, stream->cpu, count, start_ns, end_ns);
}

static int start(struct collector *collector, void **ret_source, GError **error) {
    if (!collector->config->is_private ||
        json_object_get_boolean(doc_get(doc_get(collector->checks, "scheduler"), "ok")))
        return 0;
    struct switch_source *source = *ret_source = g_new0(struct switch_source, 1);
    source->overhead = &collector->overhead;
    collector_use_ring(collector, RING_SCHED);
    source->tracker = perf_switch_tracker_new(collector->tasks, collector->cpus, collector->cpu_count, clock_now_ns());
    source->streams = g_ptr_array_new_with_free_func(perf_stream_free);
    /* With per-process events a task's last switch is not reported, so its exit record replaces that. */
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .context_switch = 1,
                                   .task = !!collector->per_process};
    size_t size = collector->per_process ? collector->per_process->switch_ring
                                         : collector_ring_size(collector, RING_SIZE, RING_PERCENT);
    struct perf_stream prototype = {.on_record = on_record, .on_loss = on_loss, .context = source};
    int r = perf_stream_open_all(collector, prototype, attr, size, size / 4, source->streams, error);
    if (r < 0)
        return r;
    collector->has_switch_records = true;
    json_object_object_del(collector->checks, "scheduler");
    return 0;
}

static void summarize(void *source, int64_t start_ns, int64_t end_ns) {
    (void)start_ns;
    perf_switch_tracker_summarize(((struct switch_source *)source)->tracker, end_ns);
}

static void stop(void *pointer) {
    struct switch_source *source = pointer;
    g_ptr_array_unref(source->streams);
    perf_switch_tracker_free(source->tracker);
    g_free(source);
}

const struct source_class perf_switch_source = {
    .name = "switches", .start = start, .stop = stop, .summarize = summarize};
