#include "daemon/sources/offcpu_sampler.h"

#include <bpf/bpf.h>

#include "base/units.h"
#include "daemon/collect/perf_stream.h"
#include "format/dictionary_entry.h"

#define RING_SIZE (2 * MIB)
enum {
    RING_PERCENT = 8,
    CPU_SAMPLES_PER_WAIT = 5,
    RATE_MAX_HZ = 200
};

struct wait_ring {
    struct perf_stream stream;
    struct offcpu_sampler *stacks;
    struct cpu_state *core;
};

struct offcpu_sampler {
    struct collector *collector;
    struct event_info event;
    struct wait_ring *rings;
    unsigned count;
};

uint32_t offcpu_sampler_interval_ns(const struct cpu_state *core) {
    return (uint32_t)(NS_PER_S / (int64_t)CLAMP(core->freq_hz / CPU_SAMPLES_PER_WAIT, 1, RATE_MAX_HZ));
}

static void on_record(struct perf_stream *stream, const struct perf_record *record) {
    struct wait_ring *ring = (struct wait_ring *)stream;
    struct collector *collector = ring->stacks->collector;
    struct task *task = record->type == PERF_RECORD_SAMPLE && record->tid < TASK_HIDDEN
                            ? task_table_get(collector->tasks, record->tid, record->time_ns)
                            : NULL;
    if (!task)
        return;
    struct perf_record weighted = *record;
    weighted.sample.period = span_u32(&weighted.sample.raw);
    sample_store(&collector->sampling, &(struct sampler_config){&ring->stacks->event, .blocking = true}, task,
                 &weighted, ring->core->rings[RING_SAMPLES]);
}

/* They are a sample in any case, and queries say how much they cover. */
static void on_loss(struct perf_stream *stream, uint64_t count, int64_t start_ns, int64_t end_ns) {
    (void)stream, (void)count, (void)start_ns, (void)end_ns;
}

struct offcpu_sampler *offcpu_sampler_new(struct collector *collector, int map_fd) {
    struct offcpu_sampler *stacks = g_new(struct offcpu_sampler, 1);
    *stacks = (struct offcpu_sampler){collector,
                                      {.name = (char *)"blocking"},
                                      g_new0(struct wait_ring, collector->core_count),
                                      collector->core_count};
    entry_hash(ENTRY_EVENT, &stacks->event.entry);
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_BPF_OUTPUT,
        .sample_period = 1,
        .sample_type =
            PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = REGISTERS_PERF_MASK,
        .sample_stack_user = (uint32_t)collector->config->stack_bytes & ~7U,
    };
    size_t size = collector_ring_size(collector, RING_SIZE, RING_PERCENT);
    for (unsigned i = 0; i < stacks->count; i++) {
        struct wait_ring *ring = &stacks->rings[i];
        *ring = (struct wait_ring){{.on_record = on_record, .on_loss = on_loss}, stacks, &collector->cores[i]};
        if (!ring->core->recorded ||
            perf_ring_open(attr, ring->core->cpu, size, size * 3 / 4, &ring->stream.ring, NULL) < 0)
            continue;
        bpf_map_update_elem(map_fd, &ring->core->cpu, &(int){perf_ring_fd(ring->stream.ring)}, BPF_ANY);
        perf_stream_attach(&ring->stream, collector);
    }
    return stacks;
}

void offcpu_sampler_free(struct offcpu_sampler *stacks) {
    if (!stacks)
        return;
    for (unsigned i = 0; i < stacks->count; i++)
        perf_stream_close(&stacks->rings[i].stream);
    g_free(stacks->rings);
    g_free(stacks);
}
