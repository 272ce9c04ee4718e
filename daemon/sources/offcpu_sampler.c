#include "daemon/sources/offcpu_sampler.h"

#include <bpf/bpf.h>

#include "base/units.h"
#include "bpf/shared.h"
#include "daemon/collect/perf_stream.h"
#include "format/dictionary_entry.h"

#define RING_SIZE (2 * MIB)
enum {
    RING_PERCENT = 8,
    CPU_SAMPLES_PER_WAIT = 5,
    RATE_MAX_HZ = 200,
    RECORDS_PER_STACK = 4 /* in cost */
};

struct offcpu_sampler {
    struct collector *collector;
    struct event_info events[WAIT_MOMENT_COUNT];
    GPtrArray *streams;
};

uint32_t offcpu_sampler_interval_ns(const struct cpu_state *cpu) {
    return (uint32_t)(NS_PER_S / (int64_t)CLAMP(cpu->freq_hz / CPU_SAMPLES_PER_WAIT, 1, RATE_MAX_HZ));
}

static void on_record(struct perf_stream *stream, const struct perf_record *record) {
    struct offcpu_sampler *sampler = stream->context;
    struct collector *collector = sampler->collector;
    struct task *task = record->type == PERF_RECORD_SAMPLE && record->tid < TASK_HIDDEN
                            ? task_table_get(collector->tasks, record->tid, record->time_ns)
                            : NULL;
    if (!task)
        return;
    overhead_charge(&collector->overhead, stream->cpu, record->time_ns,
                    RECORDS_PER_STACK * collector->overhead.costs.record_ns);
    struct wait_sample wait;
    span_read(&(struct span){record->sample.raw.at, record->sample.raw.end}, &wait, sizeof wait);
    struct queued_sample sample = {
        *record, {&sampler->events[wait.moment % WAIT_MOMENT_COUNT], .blocking = true}, stream->cpu};
    sample.record.sample.period = wait.odds;
    perf_stream_queue_sample(stream, collector, task, &sample);
}

/* Losses are not recorded: the stacks are sampled anyway, and queries report their coverage. */
static void on_loss(struct perf_stream *stream, uint64_t count, int64_t start_ns, int64_t end_ns) {
    (void)stream, (void)count, (void)start_ns, (void)end_ns;
}

struct offcpu_sampler *offcpu_sampler_new(struct collector *collector, int map_fd) {
    struct offcpu_sampler *sampler = g_new(struct offcpu_sampler, 1);
    *sampler = (struct offcpu_sampler){
        collector,
        {{.name = (char *)"blocking"}, {.name = (char *)EVENT_RESUMING}, {.name = (char *)EVENT_WAKING}},
        g_ptr_array_new_with_free_func(perf_stream_free)};
    for (enum wait_moment moment = 0; moment < WAIT_MOMENT_COUNT; moment++)
        entry_hash(ENTRY_EVENT, &sampler->events[moment].entry);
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
    for (struct cpu_state *cpu = collector->cpus; cpu < collector->cpus + collector->cpu_count; cpu++) {
        struct perf_stream opened = {.on_record = on_record, .on_loss = on_loss, .context = sampler, .cpu = cpu};
        if (!cpu->recorded || perf_ring_open(attr, cpu->cpu, size, size / 2, &opened.ring, NULL) < 0)
            continue;
        bpf_map_update_elem(map_fd, &cpu->cpu, &(int){perf_ring_fd(opened.ring)}, BPF_ANY);
        struct perf_stream *stream = g_memdup2(&opened, sizeof opened);
        g_ptr_array_add(sampler->streams, stream);
        perf_stream_attach(stream, collector);
    }
    return sampler;
}

void offcpu_sampler_free(struct offcpu_sampler *sampler) {
    if (!sampler)
        return;
    g_ptr_array_unref(sampler->streams);
    g_free(sampler);
}
