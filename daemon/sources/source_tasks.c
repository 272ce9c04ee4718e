/* Forks, exits, names and mappings, from every online CPU: a process may map on one CPU what it runs on another. */
#include "base/error.h"
#include "base/units.h"
#include "daemon/collect/perf_stream.h"
#include "daemon/sources/sources.h"
#include "track/procfs.h"

#define RING_SIZE MIB
enum {
    RING_PERCENT = 12
};

struct tasks {
    struct collector *collector;
    GPtrArray *streams;
    int64_t doubtful_since_ns; /* the start of a loss that no scan of /proc has repaired yet; else 0 */
    uint64_t lost;
};

static void on_record(struct perf_stream *stream, const struct perf_record *record) {
    struct collector *collector = ((struct tasks *)stream->context)->collector;
    if (record->type == PERF_RECORD_KSYMBOL)
        kernel_maps_apply(collector->kernel, record);
    else if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT || record->type == PERF_RECORD_COMM ||
             record->type == PERF_RECORD_MMAP2)
        task_table_apply(collector->tasks, record);
}

static void on_loss(struct perf_stream *stream, uint64_t count, int64_t start_ns, int64_t end_ns) {
    (void)end_ns;
    struct tasks *source = stream->context;
    source->doubtful_since_ns = MIN(source->doubtful_since_ns ?: start_ns, start_ns);
    source->lost += count;
}

static void maintain(void *pointer) {
    struct tasks *source = pointer;
    struct collector *collector = source->collector;
    if (!source->doubtful_since_ns)
        return;
    task_table_scan(collector->tasks, collector->drained_ns);
    for (const struct cpu_state *cpu = collector->cpus; cpu < collector->cpus + collector->cpu_count; cpu++) {
        if (!cpu->recorded)
            continue;
        for (enum ring_kind kind = RING_SAMPLES; kind <= RING_SCHED; kind++)
            if (cpu->rings[kind])
                ring_writer_add_loss(cpu->rings[kind], LOST_TASK_EVENTS, source->lost, source->doubtful_since_ns,
                                     collector->drained_ns);
        source->lost = 0;
    }
    source->doubtful_since_ns = 0;
}

static int start(struct collector *collector, void **ret_source, GError **error) {
    if (!procfs_is_ours())
        return error_set(error, ENOENT,
                         "/proc is not that of this PID namespace; mount one, as unshare --mount-proc does");
    struct tasks *source = *ret_source = g_new0(struct tasks, 1);
    source->collector = collector;
    source->streams = g_ptr_array_new_with_free_func(perf_stream_free);
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .task = 1,
        .comm = 1,
        .comm_exec = 1,
        .mmap = 1,
        .mmap2 = 1,
        .mmap_data = collector->config->contention,
        .ksymbol = !collector->per_process,
    };
    size_t size = collector->per_process ? collector->per_process->task_ring
                                         : collector_ring_size(collector, RING_SIZE, RING_PERCENT);
    struct perf_stream prototype = {.on_record = on_record, .on_loss = on_loss, .context = source};
    int r = perf_stream_open_all(collector, prototype, attr, size, size / 2, source->streams, error);
    if (r < 0)
        return r;
    /* After the rings are open, so that what changes during the scan is replayed on top of it. */
    task_table_scan(collector->tasks, clock_now_ns());
    return 0;
}

static void stop(void *pointer) {
    struct tasks *source = pointer;
    g_ptr_array_unref(source->streams);
    g_free(source);
}

const struct source_class tasks_source = {.name = "tasks", .start = start, .stop = stop, .maintain = maintain};
