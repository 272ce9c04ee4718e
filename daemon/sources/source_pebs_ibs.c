/* Samples loads and stores with the PMU (PEBS or IBS), for the hardware method of finding contention. */
#include <sys/ioctl.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/units.h"
#include "daemon/collect/perf_stream.h"
#include "daemon/collect/pmu_plan.h"
#include "daemon/sources/sources.h"
#include "format/dictionary_entry.h"
#include "perf/event.h"
#include "perf/memory_event.h"

#define CHECK "memory events"
#define RING_SIZE (512 * KIB)
enum {
    RING_PERCENT = 4,
    STACK_BYTES = 512,
    RATE_MAX_HZ = 1000,
    SAMPLES_MEASURED = 100 /* the period is corrected after this many, or the time that they should take */
};

struct memory_sampler {
    struct perf_stream stream;
    struct collector *collector;
    struct cpu_state *cpu;
    struct memory_event event;
    struct event_info info;
    int leader_fd;
    uint64_t rate_hz;
    uint64_t counted, samples; /* since the CPU's busy time was `counted_from_ns` */
    int64_t counted_from_ns;
};

static uint64_t wanted_rate(const struct cpu_state *cpu) {
    return CLAMP(cpu->freq_hz, 1, RATE_MAX_HZ);
}

static void apply_period(const struct memory_sampler *sampler) {
    uint64_t period = memory_event_period(&sampler->event, sampler->rate_hz);
    ioctl(perf_ring_fd(sampler->stream.ring), PERF_EVENT_IOC_PERIOD, &period);
}

/* A fixed period would make the interrupts, and so the cost of recording, depend on the code that is measured. */
static void correct_period(struct memory_sampler *sampler, int64_t time_ns) {
    int64_t now_ns = cpu_state_busy_ns(sampler->cpu, time_ns), busy_ns = now_ns - sampler->counted_from_ns;
    bool is_due =
        sampler->samples >= SAMPLES_MEASURED || busy_ns >= SAMPLES_MEASURED * NS_PER_S / (int64_t)sampler->rate_hz;
    if (!is_due && !sampler->stream.paused)
        return;
    if (!sampler->stream.paused && busy_ns > 0 && memory_event_follow_rate(&sampler->event, sampler->counted, busy_ns))
        apply_period(sampler);
    sampler->counted = sampler->samples = 0;
    sampler->counted_from_ns = now_ns;
}

static void on_record(struct perf_stream *stream, const struct perf_record *record) {
    struct memory_sampler *sampler = (struct memory_sampler *)stream;
    struct collector *collector = sampler->collector;
    if (record->type != PERF_RECORD_SAMPLE)
        return;
    sampler->counted += record->sample.period;
    sampler->samples++;
    correct_period(sampler, record->time_ns);
    if (!record->tid || record->tid >= TASK_HIDDEN)
        return;
    struct task *task = task_table_get(collector->tasks, record->tid, record->time_ns);
    struct sampler_config config = {.event = &sampler->info,
                                    .ns_per_count = 1e9 / (double)sampler->event.counts_per_second,
                                    .hardware = true,
                                    .precise = true};
    perf_stream_queue_sample(stream, collector, task, &(struct queued_sample){*record, config, sampler->cpu});
}

static void on_loss(struct perf_stream *stream, uint64_t count, int64_t start_ns, int64_t end_ns) {
    struct memory_sampler *sampler = (struct memory_sampler *)stream;
    sampler->counted += count * memory_event_period(&sampler->event, sampler->rate_hz);
    sample_queue_add_loss(sampler->collector->samples, sampler->cpu, LOST_IN_KERNEL, count, start_ns, end_ns);
}

static int open_ring(void *context, struct perf_event_attr attr, GError **error) {
    struct memory_sampler *sampler = context;
    size_t size = collector_ring_size(sampler->collector, RING_SIZE, RING_PERCENT);
    return perf_ring_open_member(attr, sampler->cpu->cpu, sampler->leader_fd, size, size / 2, &sampler->stream.ring,
                                 error);
}

static int open_sampler(struct memory_sampler *sampler, GError **error) {
    if (sampler->event.has_leader) {
        struct perf_event_attr leader = sampler->event.leader;
        leader.use_clockid = 1;
        leader.clockid = CLOCK_MONOTONIC;
        sampler->leader_fd = perf_event_open_member(&leader, sampler->cpu->cpu, -1);
        if (sampler->leader_fd < 0)
            return perf_explain_failure(sampler->leader_fd, sampler->cpu->cpu, error);
    }
    /* A period and not a frequency, for which the kernel would keep the tick going on a tickless CPU. */
    struct perf_event_attr attr = sampler->event.attr;
    attr.sample_period = memory_event_period(&sampler->event, sampler->rate_hz);
    attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD | PERF_SAMPLE_DATA_SRC |
                       PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr.sample_regs_user = REGISTERS_PERF_MASK;
    attr.sample_stack_user = STACK_BYTES;
    return memory_event_open(attr, open_ring, sampler, error);
}

static void sampler_free(void *pointer) {
    struct memory_sampler *sampler = pointer;
    g_ptr_array_remove(sampler->collector->streams, sampler);
    perf_stream_close(&sampler->stream);
    fd_close(&sampler->leader_fd);
    g_free(sampler);
}

static int add_samplers(GPtrArray *samplers, struct collector *collector, struct cpu_state *cpu, GError **error) {
    struct memory_event events[MEMORY_EVENTS_MAX];
    int count = memory_events_of_host(cpu->cpu, events, error);
    for (int i = 0; i < count; i++) {
        if (!pmu_plan_allows(cpu, PMU_LOADS + (enum pmu_use)i))
            return error_set(error, EBUSY, "%s is left out, to keep hardware counters free", events[i].name);
        struct memory_sampler *sampler = g_new(struct memory_sampler, 1);
        *sampler = (struct memory_sampler){.stream = {.on_record = on_record, .on_loss = on_loss},
                                           .collector = collector,
                                           .cpu = cpu,
                                           .event = events[i],
                                           .info.name = (char *)events[i].name,
                                           .leader_fd = -1,
                                           .rate_hz = wanted_rate(cpu)};
        entry_hash(ENTRY_EVENT, &sampler->info.entry);
        int r = open_sampler(sampler, error);
        if (r < 0) {
            sampler_free(sampler);
            return r;
        }
        g_ptr_array_add(samplers, sampler);
        perf_stream_attach(&sampler->stream, collector);
    }
    return MIN(count, 0);
}

/* Opening the events is the probe. Most machines lack them, and the timer method needs none, so a failure is no
 * error. */
static int start(struct collector *collector, void **ret_source, GError **error) {
    (void)error;
    if (!collector->config->contention || !collector->config->memory_events || !collector->config->pmu)
        return 0;
    GPtrArray *samplers = *ret_source = g_ptr_array_new_with_free_func(sampler_free);
    g_autoptr(GError) cause = NULL;
    g_autoptr(idset) cpus = idset_new();
    for (struct cpu_state *cpu = collector->cpus; cpu < collector->cpus + collector->cpu_count; cpu++) {
        unsigned before = samplers->len;
        if (cpu->recorded)
            add_samplers(samplers, collector, cpu, cause ? NULL : &cause);
        if (samplers->len > before)
            idset_add(cpus, cpu->cpu);
    }
    g_autofree char *list = idset_format(cpus);
    if (samplers->len)
        collector_report(collector, CHECK, true, NULL, "%s on CPUs %s, beside the timer method%s%s",
                         ((const struct memory_sampler *)samplers->pdata[0])->event.name, list, cause ? "; " : "",
                         cause ? cause->message : "");
    else
        collector_report(collector, CHECK, true, NULL, "not used, so contention is found by the timer method: %s",
                         cause ? cause->message : "no CPU is recorded");
    return 0;
}

static void maintain(void *source) {
    const GPtrArray *samplers = source;
    for (unsigned i = 0; i < samplers->len; i++) {
        struct memory_sampler *sampler = samplers->pdata[i];
        const struct cpu_state *cpu = sampler->cpu;
        bool pauses = cpu->paused || cpu->yields_pmu || (sampler->event.is_exclusive && !cpu->stays_awake);
        correct_period(sampler, sampler->collector->drained_ns);
        if (sampler->leader_fd >= 0 && pauses != sampler->stream.paused)
            ioctl(sampler->leader_fd, pauses ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
        perf_stream_pause(&sampler->stream, pauses);
        if (sampler->rate_hz == wanted_rate(cpu))
            continue;
        sampler->rate_hz = wanted_rate(cpu);
        apply_period(sampler);
    }
}

static void stop(void *source) {
    g_ptr_array_unref(source);
}

const struct source_class pebs_ibs_source = {
    .name = CHECK, .needs_cpu_wide = true, .start = start, .stop = stop, .maintain = maintain};
