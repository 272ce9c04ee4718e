/* CPU samples with their stacks, and the samples for the timer method of finding contention. */
#include <inttypes.h>
#include <sys/ioctl.h>

#include "base/fd.h"
#include "daemon/collect/perf_stream.h"
#include "daemon/collect/pmu_plan.h"
#include "daemon/sources/python_frames.h"
#include "daemon/sources/sample_period.h"
#include "daemon/sources/sample_weight.h"
#include "daemon/sources/sources.h"
#include "format/dictionary_entry.h"
#include "perf/cycles_probe.h"
#include "perf/hybrid_pmu.h"
#include "track/stack_builder.h"

/* A ring must last 200 ms. Where memory allows it lasts 400 to 800 ms, since the first samples in a large binary keep
 * the daemon reading from the disk. */
enum {
    RING_PERCENT = 60,
    PMU_RING_PERCENT = 45, /* leaves room for the timer's ring and those of memory events */
    CONTENTION_RING_PERCENT = 7,
    RING_FILLS_PER_SECOND = 5,
    RING_WANTED_MS = 800,
    WAKE_AFTER_MS = 125,
    PER_PROCESS_FILLS_PER_SECOND = 10, /* where locked memory is scarce, 50 ms will have to do */
    SAMPLE_OVERHEAD_BYTES = 512,
    CONTENTION_STACK_BYTES = 1024,
    LARGEST_STACK_BYTES = UINT16_MAX
};

/* The stack copy grows once at least 8 samples, and one in 20 of the last 1000 or so, were truncated. The smaller copy
 * is tried again after LARGER_COPY_NS. */
enum {
    TRUNCATED_MIN = 8,
    TRUNCATED_ONE_IN = 20,
    TRUNCATED_AMONG = 1000
};
#define LARGER_COPY_NS (60 * NS_PER_S)

/* One event on one CPU, at one rate and stack size. A change replaces the sampler and its ring. */
struct cpu_sampler {
    struct perf_stream stream;
    struct samples *source;
    struct cpu_state *cpu;
    struct sampler_config config;
    uint64_t wanted_hz, rate_hz;
    const char *remedy; /* if rate_hz is below wanted_hz */
    int64_t stopped_ns; /* 0 until it has been replaced */
    int64_t throttled_ns;
    struct sampler_config normal_config; /* for when the CPU does not yield its PMU */
    uint64_t period;
    struct sample_weight weight; /* of cycles */
    bool has_failed_replacement, captures_python;
    uint32_t stack_bytes;
    unsigned samples, truncated; /* recent counts */
};

struct samples {
    struct collector *collector;
    struct event_info cycles, clock;
    struct sampler_config configs[2], yielding_config;
    unsigned config_count;
    GPtrArray *samplers;
    struct python_frames *python;
    int64_t larger_copy_until_ns;
    uint32_t own_pid;
    bool lacks_memory; /* the kernel has refused a ring, so no more than is needed is asked for */
};

static bool is_by_cycles(const struct cpu_sampler *sampler) {
    return sampler->config.event == &sampler->source->cycles;
}

static struct task *sampled_task(const struct cpu_sampler *sampler, const struct perf_record *record) {
    /* perf has no id for a task outside our PID namespace, or for one that has been reaped. */
    uint32_t tid = record->tid && record->tid < TASK_HIDDEN ? record->tid : sampler->cpu->running_tid;
    bool never_idle = sampler->config.event == &sampler->source->clock;
    return task_table_get(sampler->source->collector->tasks, tid ?: never_idle ? TASK_HIDDEN : 0, record->time_ns);
}

static void on_record(struct perf_stream *stream, const struct perf_record *record) {
    struct cpu_sampler *sampler = (struct cpu_sampler *)stream;
    struct collector *collector = sampler->source->collector;
    if (record->type == PERF_RECORD_THROTTLE && sampler->config.profile)
        sampler->throttled_ns = record->time_ns;
    if (record->type == PERF_RECORD_UNTHROTTLE && sampler->throttled_ns)
        sample_queue_add_loss(collector->samples, sampler->cpu, LOST_THROTTLED, 0, sampler->throttled_ns,
                              record->time_ns);
    if (record->type != PERF_RECORD_SAMPLE) {
        sampler->weight.follows_sample = false;
        return;
    }
    sampler->cpu->sampled_cycles += is_by_cycles(sampler) ? sampler->period : 0;
    /* BPF times the handler. Without it, that is taken to add half. */
    overhead_charge(&collector->overhead, sampler->cpu, record->time_ns,
                    collector->overhead.costs.interrupt_ns * (collector->sched_controls ? 2 : 3) / 2);
    struct task *task = sampled_task(sampler, record);
    if (!task)
        return;
    struct sampler_config config = sampler->config;
    if (is_by_cycles(sampler))
        config.ns_per_count = ((double)sample_weight_next(&sampler->weight, record->time_ns,
                                                          cpu_state_busy_ns(sampler->cpu, record->time_ns)) +
                               0.5) /
                              (double)sampler->period;
    if (config.profile)
        config.capture = python_frames_take(sampler->source->python, sampler->cpu->cpu, record);
    sampler->samples++;
    /* The daemon's own large frames are no reason to copy more of everyone's stack. */
    bool is_own = record->pid == sampler->source->own_pid;
    perf_stream_queue_sample(stream, collector, task,
                             &(struct queued_sample){*record, config, sampler->cpu,
                                                     .truncated = is_own ? NULL : &sampler->truncated,
                                                     sampler->stack_bytes});
    if (task->info.runs[0])
        memcpy(sampler->cpu->seen_runs, task->info.runs, sizeof task->info.runs);
}

static void on_loss(struct perf_stream *stream, uint64_t count, int64_t start_ns, int64_t end_ns) {
    struct cpu_sampler *sampler = (struct cpu_sampler *)stream;
    sampler->weight.follows_sample = false;
    sampler->cpu->sampled_cycles += is_by_cycles(sampler) ? count * sampler->period : 0;
    sample_queue_add_loss(sampler->source->collector->samples, sampler->cpu, LOST_IN_KERNEL, count, start_ns, end_ns);
}

/* The kernel throttles an event that reaches its share of the limit in one tick, so stay one sample per tick below. */
static uint64_t unthrottled_rate(uint64_t limit_hz) {
    struct timespec tick;
    if (clock_getres(CLOCK_MONOTONIC_COARSE, &tick) < 0 || tick.tv_nsec == 0)
        return limit_hz;
    uint64_t tick_hz = (uint64_t)(NS_PER_S / tick.tv_nsec);
    return limit_hz >= 2 * tick_hz ? limit_hz - tick_hz : MIN(limit_hz, tick_hz);
}

/* The rate that the kernel and a ring of `ring_size` allow. */
static uint64_t limit_rate(const struct collector *collector, uint64_t wanted_hz, size_t ring_size, size_t sample_size,
                           const char **ret_remedy) {
    g_autofree char *setting = file_read_text("/proc/sys/kernel/perf_event_max_sample_rate");
    uint64_t limit_hz = unthrottled_rate(g_ascii_strtoull(setting ?: "", NULL, 10));
    uint64_t kernel_hz = limit_hz ? MAX((uint64_t)((double)limit_hz * (1 - SAMPLE_PERIOD_SPREAD)), 1) : wanted_hz;
    uint64_t ring_hz = MAX(
        ring_size / sample_size * (collector->per_process ? PER_PROCESS_FILLS_PER_SECOND : RING_FILLS_PER_SECOND), 1);
    bool lacks_locked_memory = collector->per_process || collector->ring_bytes < collector->config->ring_bytes;
    *ret_remedy = kernel_hz < ring_hz   ? "raise kernel.perf_event_max_sample_rate"
                  : lacks_locked_memory ? "raise 'ulimit -l'"
                                        : "raise ring_memory";
    return MIN(wanted_hz, MIN(kernel_hz, ring_hz));
}

/* The check fails for as long as a rate is lowered, whichever runs begin and end. */
static void report_rate(const struct samples *source) {
    const struct cpu_sampler *worst = NULL;
    for (unsigned i = 0; i < source->samplers->len; i++) {
        const struct cpu_sampler *sampler = source->samplers->pdata[i];
        if (!sampler->stopped_ns && sampler->rate_hz < sampler->wanted_hz &&
            (!worst || sampler->wanted_hz - sampler->rate_hz > worst->wanted_hz - worst->rate_hz))
            worst = sampler;
    }
    if (worst)
        collector_report(source->collector, "sample rate", false, worst->remedy,
                         "lowered from %" PRIu64 " to %" PRIu64 " Hz", worst->wanted_hz, worst->rate_hz);
    else
        json_object_object_del(source->collector->checks, "sample rate");
}

static size_t choose_ring_size(const struct samples *source, const struct cpu_state *cpu,
                               const struct sampler_config *config, uint32_t stack_bytes) {
    const struct collector *collector = source->collector;
    unsigned percent = !config->profile                  ? CONTENTION_RING_PERCENT
                       : config->event == &source->clock ? RING_PERCENT
                                                         : PMU_RING_PERCENT;
    size_t wanted = cpu->freq_hz * (stack_bytes + SAMPLE_OVERHEAD_BYTES) *
                    (source->lacks_memory ? RING_WANTED_MS / 2 : RING_WANTED_MS) / 1000;
    return collector->per_process ? collector->per_process->sample_ring
                                  : collector_ring_size(collector, wanted, percent);
}

/* A larger copy never lowers the rate. */
static uint32_t choose_stack_bytes(const struct samples *source, const struct cpu_state *cpu,
                                   const struct sampler_config *config) {
    const struct config *settings = source->collector->config;
    if (!config->profile)
        return CONTENTION_STACK_BYTES;
    bool may_grow = !settings->has_fixed_stack_size && !source->collector->per_process && !source->lacks_memory &&
                    clock_now_ns() < source->larger_copy_until_ns;
    for (uint32_t size = LARGEST_STACK_BYTES; may_grow && size > settings->stack_bytes; size /= 2)
        if (choose_ring_size(source, cpu, config, size) / (size + SAMPLE_OVERHEAD_BYTES) * RING_FILLS_PER_SECOND >=
            cpu->freq_hz)
            return size & ~7U;
    return (uint32_t)settings->stack_bytes & ~7U;
}

static const struct sampler_config *current_config(const struct samples *source, const struct cpu_state *cpu,
                                                   const struct sampler_config *normal_config) {
    return cpu->yields_pmu && normal_config->event == &source->cycles ? &source->yielding_config : normal_config;
}

/* A record's size has 16 bits. The kernel shortens the stack copy to fit, but Linux 6.12 leaves no room for the
 * registers after it: the size wraps, and the sample cannot be read. */
static void fit_record(struct perf_event_attr *attr) {
    g_autofree char *setting = file_read_text("/proc/sys/kernel/perf_event_max_stack");
    guint64 frames = setting ? g_ascii_strtoull(setting, NULL, 10) : PERF_MAX_STACK_DEPTH;
    attr->sample_max_stack = setting ? (uint16_t)MIN(frames, STACK_FRAMES_MAX) : 0;
    uint32_t chain_bytes = (uint32_t)((MIN(frames, STACK_FRAMES_MAX) + PERF_MAX_CONTEXTS_PER_STACK) * sizeof(uint64_t));
    attr->sample_stack_user =
        MIN(attr->sample_stack_user, (UINT16_MAX - 2 * SAMPLE_OVERHEAD_BYTES - chain_bytes) & ~7U);
}

static int add_sampler(struct samples *source, struct cpu_state *cpu, const struct sampler_config *normal_config,
                       GError **error) {
    struct collector *collector = source->collector;
    const struct sampler_config *config = current_config(source, cpu, normal_config);
    uint32_t stack_bytes = choose_stack_bytes(source, cpu, config);
    size_t sample_size = stack_bytes + SAMPLE_OVERHEAD_BYTES;
    bool by_clock = config->event == &source->clock;
    size_t ring_size = choose_ring_size(source, cpu, config, stack_bytes);
    const char *remedy = NULL;
    uint64_t rate_hz = limit_rate(collector, cpu->freq_hz, ring_size, sample_size, &remedy);
    /* A CPU's two samplers get different periods, to avoid lockstep. */
    double period_ns = sample_period_ns(rate_hz, config->profile ? cpu->cpu : cpu->cpu + collector->cpu_count);
    bool examines_kernel = config->examine && collector->sampling.kernel_code;
    struct perf_event_attr attr = {
        .type = by_clock ? PERF_TYPE_SOFTWARE : PERF_TYPE_HARDWARE,
        .config = by_clock ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_HW_CPU_CYCLES,
        .sample_period = (uint64_t)(period_ns / config->ns_per_count),
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
                       (examines_kernel ? PERF_SAMPLE_REGS_INTR : 0),
        .sample_regs_intr = examines_kernel ? REGISTERS_PERF_MASK : 0,
        .sample_regs_user = REGISTERS_PERF_MASK,
        .sample_stack_user = stack_bytes,
        .exclude_idle = by_clock, /* PMUs ignore it or refuse it */
        .pinned = !by_clock,      /* if multiplexed, it would silently miss time */
    };
    fit_record(&attr);
    struct perf_ring *ring = NULL;
    size_t wake_bytes = CLAMP(rate_hz * sample_size * WAKE_AFTER_MS / 1000, ring_size / 4, ring_size / 2);
    int r = collector_open_ring(collector, attr, cpu->cpu, ring_size, wake_bytes, &ring, error);
    if (r < 0)
        return r;
    struct cpu_sampler *sampler = g_new(struct cpu_sampler, 1);
    *sampler = (struct cpu_sampler){.stream = {.ring = ring, .on_record = on_record, .on_loss = on_loss},
                                    .source = source,
                                    .cpu = cpu,
                                    .config = *config,
                                    .wanted_hz = cpu->freq_hz,
                                    .rate_hz = rate_hz,
                                    .remedy = remedy,
                                    .normal_config = *normal_config,
                                    .period = attr.sample_period,
                                    .weight = {(int64_t)period_ns, (int64_t)period_ns},
                                    .stack_bytes = stack_bytes};
    g_ptr_array_add(source->samplers, sampler);
    perf_stream_attach(&sampler->stream, collector);
    return 0;
}

static void sampler_free(void *pointer) {
    struct cpu_sampler *sampler = pointer;
    g_ptr_array_remove(sampler->source->collector->streams, sampler);
    perf_stream_close(&sampler->stream);
    g_free(sampler);
}

static void replace_sampler(struct samples *source, struct cpu_sampler *old) {
    old->wanted_hz = old->cpu->freq_hz;
    int r = add_sampler(source, old->cpu, &old->normal_config, NULL);
    if (r < 0 && !source->lacks_memory) {
        source->lacks_memory = true;
        r = add_sampler(source, old->cpu, &old->normal_config, NULL);
    }
    if (r < 0) {
        old->has_failed_replacement = true;
        old->remedy = r == -EPERM ? "raise 'ulimit -l'" : g_strerror(-r);
        return;
    }
    perf_ring_stop(old->stream.ring);
    old->stopped_ns = clock_now_ns();
    /* The old event held the fixed cycle counter, so the new one got a general one or none. Reschedule it. */
    const struct cpu_sampler *new = source->samplers->pdata[source->samplers->len - 1];
    if (is_by_cycles(new) && is_by_cycles(old)) {
        perf_ring_stop(new->stream.ring);
        perf_ring_resume(new->stream.ring);
    }
}

/* Whether the size of the stack copy should change. It never shrinks during a run. */
static bool wants_other_stack_size(struct samples *source, struct cpu_sampler *sampler) {
    bool often_truncated = sampler->config.profile && sampler->truncated >= TRUNCATED_MIN &&
                           sampler->truncated * TRUNCATED_ONE_IN >= sampler->samples;
    if (often_truncated)
        source->larger_copy_until_ns = clock_now_ns() + LARGER_COPY_NS;
    if (often_truncated || sampler->samples > TRUNCATED_AMONG)
        sampler->samples = sampler->truncated = 0;
    uint32_t size = choose_stack_bytes(source, sampler->cpu, &sampler->config);
    return !sampler->has_failed_replacement &&
           (size > sampler->stack_bytes
                ? often_truncated
                : size < sampler->stack_bytes && !sampler->cpu->stays_awake && !sampler->cpu->paused);
}

static bool is_outdated(struct samples *source, struct cpu_sampler *sampler) {
    bool has_other_event =
        current_config(source, sampler->cpu, &sampler->normal_config)->event != sampler->config.event;
    return wants_other_stack_size(source, sampler) || sampler->wanted_hz != sampler->cpu->freq_hz ||
           (has_other_event && !sampler->has_failed_replacement);
}

/* A program stays attached until its sampler is replaced. */
static void capture_python(struct samples *source) {
    int program_fd = python_frames_maintain(source->python);
    for (unsigned i = 0; program_fd >= 0 && i < source->samplers->len; i++) {
        struct cpu_sampler *sampler = source->samplers->pdata[i];
        if (sampler->config.profile && !sampler->captures_python)
            ioctl(perf_ring_fd(sampler->stream.ring), PERF_EVENT_IOC_SET_BPF, program_fd);
        sampler->captures_python = true;
    }
}

static void maintain(void *pointer) {
    struct samples *source = pointer;
    for (unsigned i = source->samplers->len; i-- > 0;) {
        struct cpu_sampler *sampler = source->samplers->pdata[i];
        sampler->weight.follows_sample &= !sampler->stream.paused;
        if (!sampler->stopped_ns)
            perf_stream_pause(&sampler->stream, sampler->cpu->paused);
        if (sampler->stopped_ns && sampler->stopped_ns < source->collector->drained_ns)
            g_ptr_array_remove_index(source->samplers, i);
        else if (!sampler->stopped_ns && is_outdated(source, sampler))
            replace_sampler(source, sampler);
    }
    capture_python(source);
    report_rate(source);
}

/* A PMU's interrupt lands elsewhere than a timer's, so a host that profiles by cycles needs a second sampler. */
static void choose_configs(struct samples *source, double cycles_per_ns) {
    bool examine = source->collector->config->contention && ACCESS_SUPPORTED;
    source->config_count = 0;
    if (cycles_per_ns > 0)
        source->configs[source->config_count++] =
            (struct sampler_config){&source->cycles, 1 / cycles_per_ns, true, false};
    if (cycles_per_ns <= 0 || examine)
        source->configs[source->config_count++] =
            (struct sampler_config){&source->clock, 1, cycles_per_ns <= 0, examine};
}

/* Each core type has its own PMU and speed. All are sampled by the same event, so that their samples add up. */
static int add_samplers(struct samples *source, const GArray *types, GError **error) {
    g_ptr_array_set_size(source->samplers, 0);
    for (unsigned i = 0; i < source->collector->cpu_count; i++) {
        struct cpu_state *cpu = &source->collector->cpus[i];
        const struct core_type *type = types ? core_types_find(types, cpu->cpu) : NULL;
        if (!cpu->recorded)
            continue;
        if (types && !type)
            return -EOPNOTSUPP;
        cpu->is_sampled_by_cycles = type;
        choose_configs(source, type ? type->cycles_per_ns : 0);
        for (unsigned j = 0; j < source->config_count; j++) {
            int r = add_sampler(source, cpu, &source->configs[j], error);
            if (r < 0)
                return r;
        }
    }
    return 0;
}

static bool may_sample_cycles(const struct collector *collector) {
    for (const struct cpu_state *cpu = collector->cpus; cpu < collector->cpus + collector->cpu_count; cpu++)
        if (!pmu_plan_allows(cpu, PMU_SAMPLER))
            return false;
    return collector->config->pmu && !collector->per_process;
}

static int start(struct collector *collector, void **ret_source, GError **error) {
    struct samples *source = *ret_source = g_new(struct samples, 1);
    *source = (struct samples){.collector = collector,
                               .own_pid = (uint32_t)getpid(),
                               .cycles.name = (char *)"cycles",
                               .clock.name = (char *)"cpu-clock",
                               .samplers = g_ptr_array_new_with_free_func(sampler_free),
                               .python = python_frames_new(collector)};
    source->yielding_config = (struct sampler_config){&source->clock, 1, true};
    entry_hash(ENTRY_EVENT, &source->cycles.entry);
    entry_hash(ENTRY_EVENT, &source->clock.entry);
    collector_use_ring(collector, RING_SAMPLES);
    g_autoptr(GArray) types = may_sample_cycles(collector) ? core_types_list() : NULL;
    int r =
        types && cycles_probe(types) && add_samplers(source, types, NULL) == 0 ? 0 : add_samplers(source, NULL, error);
    report_rate(source);
    if (r == 0)
        collector_report(collector, "samples", true, NULL, "%s at about %" PRIu64 " Hz, and %" PRIu64 " Hz in runs",
                         source->configs[0].event->name, collector->config->freq_hz, collector->config->run_freq_hz);
    return r;
}

static void stop(void *pointer) {
    struct samples *source = pointer;
    g_ptr_array_unref(source->samplers);
    python_frames_free(source->python);
    g_free(source);
}

const struct source_class samples_source = {.name = "samples", .start = start, .stop = stop, .maintain = maintain};
