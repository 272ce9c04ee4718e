/* perf's own switch records, for a private daemon that may not use BPF. They cost more, and have no wake-ups. */
#include "base/units.h"
#include "daemon/collect/perf_stream.h"
#include "daemon/sources/sources.h"
#include "track/perf_switch_tracker.h"

#define RING_SIZE (4 * MIB)
enum {
    RING_PERCENT = 25
};

struct switch_ring {
    struct perf_stream stream;
    struct switch_source *source;
    struct cpu_state *core;
};

struct switch_source {
    struct perf_switch_tracker *switches;
    struct switch_ring *rings;
    unsigned ring_count;
};

static void on_record(struct perf_stream *stream, const struct perf_record *record) {
    struct switch_ring *ring = (struct switch_ring *)stream;
    if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE ||
        record->type == PERF_RECORD_EXIT)
        perf_switch_tracker_apply(ring->source->switches, ring->core, record);
}

static void on_loss(struct perf_stream *stream, uint64_t count, int64_t start_ns, int64_t end_ns) {
    struct switch_ring *ring = (struct switch_ring *)stream;
    perf_switch_tracker_lose(ring->source->switches, ring->core, count, start_ns, end_ns);
}

static int start(struct collector *collector, void **ret_source, GError **error) {
    if (!collector->config->is_private ||
        json_object_get_boolean(doc_get(doc_get(collector->checks, "scheduler"), "ok")))
        return 0;
    struct switch_source *source = *ret_source = g_new0(struct switch_source, 1);
    collector_use_ring(collector, RING_SCHED);
    source->switches =
        perf_switch_tracker_new(collector->tasks, collector->cores, collector->core_count, clock_now_ns());
    source->rings = g_new0(struct switch_ring, source->ring_count = collector->core_count);
    /* A task that has its own events has no switch after its exit, which so stands for one. */
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .context_switch = 1,
                                   .task = !!collector->per_process};
    size_t size = collector->per_process ? collector->per_process->switch_ring
                                         : collector_ring_size(collector, RING_SIZE, RING_PERCENT);
    for (unsigned i = 0; i < source->ring_count; i++) {
        struct switch_ring *ring = &source->rings[i];
        *ring = (struct switch_ring){{.on_record = on_record, .on_loss = on_loss}, source, &collector->cores[i]};
        int r = collector_open_ring(collector, attr, ring->core->cpu, size, size / 4, &ring->stream.ring, error);
        if (r < 0)
            return r;
        perf_stream_attach(&ring->stream, collector);
    }
    collector->has_switch_records = true;
    json_object_object_del(collector->checks, "scheduler");
    return 0;
}

static void summarize(void *source, int64_t start_ns, int64_t end_ns) {
    (void)start_ns;
    perf_switch_tracker_summarize(((struct switch_source *)source)->switches, end_ns);
}

static void stop(void *pointer) {
    struct switch_source *source = pointer;
    for (unsigned i = 0; i < source->ring_count; i++)
        perf_stream_close(&source->rings[i].stream);
    perf_switch_tracker_free(source->switches);
    g_free(source->rings);
    g_free(source);
}

const struct source_class switches_source = {.name = "switches", .start = start, .stop = stop, .summarize = summarize};
