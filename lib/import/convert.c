#include "import/convert.h"

#include <malloc.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "base/order.h"
#include "base/units.h"
#include "import/perf_maps.h"
#include "track/memory_sample.h"
#include "track/perf_switch_tracker.h"
#include "track/sample.h"

/* A task for the samples that have none. */
#define UNKNOWN_TID (TASK_HIDDEN + 1)

#define MEMORY_MAX (4 * GIB)
enum {
    RECORDS_PER_HEAP_CHECK = 4096,
    FORK_COST = 256, /* in records, since it copies all its parent's mappings */
    MASK_BITS = 64,
    MISC_FILTERED_BY_BPF = 1 << 15 /* PERF_RECORD_MISC_LOST_SAMPLES_BPF */
};

struct import_cpu_times {
    int64_t last_ns, throttled_ns;
};

struct converter {
    struct prescan *prescan;
    struct store_writer *writer;
    struct sample_context context;
    struct archiver *archiver;
    struct task_table *tasks;
    struct build_id_resolver *resolver;
    struct perf_switch_tracker *switches; /* NULL if the recording has none */
    struct cpu_state *cpus;               /* in the order of prescan->cpus */
    struct import_cpu_times *times;
    bool same_architecture;
    int64_t now_ns, flushed_ns;
    uint64_t lost_total; /* the total that perf writes at the end */
    uint64_t heap_at_start;
    unsigned unchecked_records; /* records since the heap was last checked */
    struct conversion result;
    int failure;
};

static int compare_cpu(const void *id, const void *cpu) {
    return ORDER_OF(*(const uint32_t *)id, ((const struct cpu_state *)cpu)->cpu);
}

static struct cpu_state *find_cpu(const struct converter *converter, uint32_t cpu) {
    return bsearch(&cpu, converter->cpus, converter->prescan->cpus->count, sizeof *converter->cpus, compare_cpu);
}

static struct task *sampled_task(struct converter *converter, const struct perf_record *record) {
    if (record->tid && record->tid < TASK_HIDDEN)
        return task_table_get_with_pid(converter->tasks, record->pid, record->tid, record->time_ns);
    struct task *task = task_table_get_with_pid(converter->tasks, UNKNOWN_TID, UNKNOWN_TID, converter->now_ns);
    if (!task->info.comm)
        task_table_rename(converter->tasks, task, "[unknown]", converter->now_ns);
    return task;
}

/* Reduces the sample's registers to those that the daemon samples, or to none if it cannot be unwound. */
static void select_registers(const struct converter *converter, uint64_t mask, struct perf_sample *sample,
                             uint64_t kept[MASK_BITS]) {
    if (!converter->same_architecture || (mask & REGISTERS_PERF_MASK) != REGISTERS_PERF_MASK ||
        !span_left(&sample->stack)) {
        sample->register_abi = PERF_SAMPLE_REGS_ABI_NONE;
        return;
    }
    size_t count = 0;
    for (; mask; mask &= mask - 1) {
        uint64_t value = span_u64(&sample->registers);
        if (mask & -mask & REGISTERS_PERF_MASK)
            kept[count++] = value;
    }
    sample->registers = span_of(kept, count * sizeof *kept);
}

static void add_sample(struct converter *converter, const struct perf_data_event *event, struct perf_record *record,
                       int64_t weight_ns, struct ring_writer *ring) {
    const struct prescanned_event *known = &converter->prescan->events[event->index];
    if (record->tid == 0 && event->attr.sample_type & PERF_SAMPLE_TID) {
        converter->result.idle_samples++;
        return;
    }
    deferred_chains_join(&converter->prescan->deferred_chains, record);
    uint64_t registers[MASK_BITS];
    select_registers(converter, event->attr.sample_regs_user, &record->sample, registers);
    record->sample.period = MAX(record->sample.period, 1);
    struct sampler_config config = {.event = &known->info,
                                    .ns_per_count = ((double)weight_ns + 0.5) / (double)record->sample.period,
                                    .profile = true,
                                    .hardware = known->samples_memory,
                                    .precise = event->attr.sample_type & PERF_SAMPLE_IP};
    struct sampled_task task = sampled_task_of(sampled_task(converter, record));
    sample_store(&converter->context, &config, &task, record, ring);
    converter->result.kernel_unnamed |= !kernel_maps_key(converter->context.kernel) &&
                                        (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

static void apply_mapping(struct converter *converter, const struct perf_record *record) {
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_KERNEL && !g_str_has_prefix(record->mapping.path, PERF_KERNEL_NAME))
        kernel_maps_add_module(converter->context.kernel, &record->mapping);
    if (!record->tid || record->tid >= TASK_HIDDEN)
        return;
    const struct task *task = task_table_get_with_pid(converter->tasks, record->pid, record->tid, record->time_ns);
    build_id_resolver_map(converter->resolver, task->process->space, &record->mapping, record->time_ns);
}

/* perf synthesizes a fork for each task that already exists when it starts. */
static void apply_task(struct converter *converter, const struct perf_record *record, bool is_synthesized) {
    if (!record->tid || record->tid >= TASK_HIDDEN)
        return;
    bool is_fork = record->type == PERF_RECORD_FORK;
    if (!is_fork || is_synthesized)
        task_table_get_with_pid(converter->tasks, record->pid, record->tid, record->time_ns);
    else if (record->task.parent_tid)
        task_table_get_with_pid(converter->tasks, record->task.parent_pid, record->task.parent_tid, record->time_ns);
    if (!is_fork || !is_synthesized)
        task_table_apply(converter->tasks, record);
}

static void add_loss(struct converter *converter, struct cpu_state *cpu, uint64_t count, int64_t start_ns) {
    converter->result.lost += count;
    ring_writer_add_loss(cpu->rings[RING_SAMPLES], LOST_IN_KERNEL, count, start_ns, converter->now_ns);
    if (converter->switches)
        ring_writer_add_loss(cpu->rings[RING_SCHED], LOST_IN_KERNEL, 0, start_ns, converter->now_ns);
}

static void apply_loss(struct converter *converter, struct cpu_state *cpu, const struct perf_record *record,
                       bool is_synthesized) {
    struct import_cpu_times *times = &converter->times[cpu - converter->cpus];
    if (record->type == PERF_RECORD_THROTTLE) {
        times->throttled_ns = record->time_ns;
    } else if (record->type == PERF_RECORD_UNTHROTTLE) {
        ring_writer_add_loss(cpu->rings[RING_SAMPLES], LOST_THROTTLED, 0, times->throttled_ns ?: record->time_ns,
                             record->time_ns);
    } else if (!is_synthesized) {
        add_loss(converter, cpu, record->lost, times->last_ns);
    } else if (!(record->misc & MISC_FILTERED_BY_BPF)) {
        converter->lost_total += record->lost;
    }
}

static void flush(struct converter *converter) {
    if (converter->switches)
        perf_switch_tracker_summarize(converter->switches, converter->now_ns);
    store_writer_flush(converter->writer, converter->now_ns, false);
    converter->failure = converter->failure ?: store_writer_failure(converter->writer);
    task_table_reap(converter->tasks, converter->now_ns);
    binary_table_tidy(converter->context.binaries, converter->now_ns);
    converter->flushed_ns = converter->now_ns;
}

static void advance(struct converter *converter, struct perf_record *record) {
    if (!converter->prescan->start_ns && record->type == PERF_RECORD_SAMPLE)
        converter->now_ns += CONVERT_STEP_NS;
    converter->result.late_records += record->time_ns && record->time_ns < converter->now_ns;
    record->time_ns = converter->now_ns = MAX(converter->now_ns, record->time_ns);
    if (converter->now_ns - converter->flushed_ns >= NS_PER_S)
        flush(converter);
}

uint64_t convert_memory_max(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_AS, &limit) == 0 ? MIN(limit.rlim_cur / 4, MEMORY_MAX) : MEMORY_MAX;
}

static uint64_t heap_size(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

/* Tasks, mappings, binaries and kernel symbols all grow with what the file claims, so they share one limit. */
static void check_heap(struct converter *converter, const struct perf_record *record) {
    converter->unchecked_records += record->type == PERF_RECORD_FORK ? FORK_COST : 1;
    if (converter->unchecked_records < RECORDS_PER_HEAP_CHECK)
        return;
    converter->unchecked_records = 0;
    if (heap_size() > converter->heap_at_start + convert_memory_max())
        converter->failure = -E2BIG;
}

static void apply_record(void *context, const struct perf_data_event *event, const struct perf_record *recorded) {
    struct converter *converter = context;
    if (converter->failure)
        return;
    check_heap(converter, recorded);
    struct perf_record record = *recorded;
    advance(converter, &record);
    bool is_sample = record.type == PERF_RECORD_SAMPLE,
         is_synthesized = !recorded->time_ns && converter->prescan->start_ns;
    progress_advance(converter->prescan->progress, is_sample);
    struct cpu_state *recorded_cpu = prescan_has_cpu(event, is_sample) ? find_cpu(converter, record.cpu) : NULL;
    struct cpu_state *cpu = recorded_cpu ?: converter->cpus;
    const struct sched_tracepoint *tracepoint = &converter->prescan->events[event->index].tracepoint;
    if (is_sample && tracepoint->kind && recorded_cpu)
        sched_tracepoint_apply(tracepoint, converter->switches, converter->tasks, recorded_cpu, &record);
    else if (converter->switches && recorded->time_ns &&
             (is_sample || record.type == PERF_RECORD_EXIT || record.type == PERF_RECORD_SWITCH ||
              record.type == PERF_RECORD_SWITCH_CPU_WIDE))
        perf_switch_tracker_apply(converter->switches, recorded_cpu, &record);
    switch (record.type) {
    case PERF_RECORD_SAMPLE:
        add_sample(converter, event, &record, prescan_sample_weight(converter->prescan, event, recorded),
                   cpu->rings[RING_SAMPLES]);
        converter->times[cpu - converter->cpus].last_ns = record.time_ns;
        break;
    case PERF_RECORD_MMAP2:
        apply_mapping(converter, &record);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_COMM:
    case PERF_RECORD_EXIT:
        apply_task(converter, &record, is_synthesized || record.misc & PERF_RECORD_MISC_FORK_EXEC);
        break;
    case PERF_RECORD_KSYMBOL:
        kernel_maps_apply(converter->context.kernel, &record);
        break;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        apply_loss(converter, cpu, &record, is_synthesized);
        break;
    default:
        break;
    }
}

static void archive_object(void *context, const char *key) {
    struct converter *converter = context;
    struct binary *binary = binary_table_find(converter->context.binaries, key);
    if (binary)
        archiver_add_binary(converter->archiver, binary, NEED_DETAILS);
    else if (g_strcmp0(key, kernel_maps_key(converter->context.kernel)) == 0)
        archiver_add_kernel(converter->archiver, key);
}

static void begin_rings(struct converter *converter) {
    const struct prescan *prescan = converter->prescan;
    converter->cpus = g_new0(struct cpu_state, prescan->cpus->count);
    converter->times = g_new0(struct import_cpu_times, prescan->cpus->count);
    for (unsigned i = 0; i < prescan->cpus->count; i++) {
        struct cpu_state *cpu = &converter->cpus[i];
        cpu->cpu = prescan->cpus->ids[i];
        converter->times[i].last_ns = converter->now_ns;
        for (enum ring_kind kind = 0; kind < (prescan->switches ? RING_COUNT : RING_SAMPLES + 1); kind++)
            ring_writer_begin(cpu->rings[kind] = store_writer_ring(converter->writer, cpu->cpu, kind),
                              converter->now_ns);
    }
    if (prescan->switches)
        converter->switches =
            perf_switch_tracker_new(converter->tasks, converter->cpus, prescan->cpus->count, converter->now_ns);
}

static void end_rings(struct converter *converter, struct recording_time time) {
    converter->now_ns = time.end_ns;
    if (converter->lost_total > converter->result.lost)
        add_loss(converter, converter->cpus, converter->lost_total - converter->result.lost, time.start_ns);
    if (converter->switches)
        perf_switch_tracker_summarize(converter->switches, time.end_ns);
    for (unsigned i = 0; i < converter->prescan->cpus->count * RING_COUNT; i++) {
        ring_writer_end(converter->cpus[i / RING_COUNT].rings[i % RING_COUNT], time.end_ns);
        converter->failure = converter->failure ?: store_writer_failure(converter->writer);
    }
}

static void converter_clear(struct converter *converter) {
    archiver_free(converter->archiver);
    store_writer_free(converter->writer);
    perf_switch_tracker_free(converter->switches);
    task_table_free(converter->tasks);
    build_id_resolver_free(converter->resolver);
    perf_maps_free(converter->context.jit_names.context);
    binary_table_free(converter->context.binaries);
    kernel_maps_free(converter->context.kernel);
    g_free(converter->cpus);
    g_free(converter->times);
}

int convert_recording(struct prescan *prescan, struct recording_time time, struct debug_dir *debug_dir,
                      const struct store *store, struct retention *retention, struct conversion *ret_conversion) {
    struct utsname host = {0};
    uname(&host);
    __attribute__((cleanup(converter_clear))) struct converter converter = {
        .prescan = prescan,
        .writer = store_writer_new(store, retention, (struct boot_id){{0}}, time.wall_offset_ns),
        .context = {.binaries = binary_table_new(), .kernel = kernel_maps_new()},
        .archiver = archiver_new(store, retention),
        .same_architecture = !prescan->data->architecture || g_str_equal(prescan->data->architecture, host.machine),
        .now_ns = time.start_ns,
        .flushed_ns = time.start_ns,
        .heap_at_start = heap_size(),
    };
    converter.tasks = task_table_new(converter.context.binaries);
    converter.resolver = build_id_resolver_new(prescan, time.wall_offset_ns, converter.context.binaries, debug_dir);
    if (prescan_is_local(prescan))
        converter.context.jit_names =
            (struct jit_names){perf_maps_find, perf_maps_new(time.wall_offset_ns, time.end_ns)};
    task_table_make_foreign(converter.tasks);
    archiver_limit_code(converter.archiver, prescan->is_for_shared_store ? ARCHIVE_PUBLIC_CODE : ARCHIVE_READABLE_CODE);
    if (!build_id_resolver_kernel_is_running(converter.resolver))
        kernel_maps_disown(converter.context.kernel);
    store_writer_watch_objects(converter.writer, archive_object, &converter);

    begin_rings(&converter);
    int r = perf_data_replay(prescan->data, apply_record, &converter);
    end_rings(&converter, time);
    if (r < 0 || converter.failure < 0)
        return r ?: converter.failure;
    *ret_conversion = converter.result;
    return 0;
}
