/* Forks, exits, names and mappings, from every online CPU: a process may map on one CPU what it runs on another. */
#include "base/error.h"
#include "base/offload.h"
#include "base/units.h"
#include "daemon/collect/perf_stream.h"
#include "daemon/sources/sources.h"
#include "track/procfs.h"

#define RING_SIZE MIB
enum {
    RING_PERCENT = 12,

    /* Without BPF, nothing wakes the daemon for new code, so it looks this often. */
    RUN_POLL_MS = 4,
    POLL_MS = 20
};

struct tasks {
    struct collector *collector;
    GPtrArray *streams;
    int64_t doubtful_since_ns; /* from when the table may be wrong, and that has not been recorded; else 0 */
    bool needs_scan;
    struct task_scan *scan; /* of /proc, which repairs a loss; or NULL */
    struct offload *scanning;
    uint64_t lost;
    guint poll_timer, poll_ms;
};

static void on_record(struct perf_stream *stream, const struct perf_record *record) {
    struct collector *collector = ((struct tasks *)stream->context)->collector;
    overhead_charge(&collector->overhead, stream->cpu, record->time_ns, collector->overhead.costs.record_ns);
    if (record->type == PERF_RECORD_KSYMBOL) {
        sample_queue_finish(collector->samples);
        kernel_maps_apply(collector->kernel, record);
    } else if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT ||
               record->type == PERF_RECORD_COMM || record->type == PERF_RECORD_MMAP2) {
        task_table_apply(collector->tasks, record);
    }
}

static void on_loss(struct perf_stream *stream, uint64_t count, int64_t start_ns, int64_t end_ns) {
    (void)end_ns;
    struct tasks *source = stream->context;
    source->doubtful_since_ns = MIN(source->doubtful_since_ns ?: start_ns, start_ns);
    source->lost += count;
    source->needs_scan = true;
}

/* Python's frames are captured only once one of its samples has been drained, which a run should not wait for. */
static void open_binary(void *context, const struct perf_record *record) {
    struct collector *collector = context;
    if (!record->mapping.inode || !record->tid || *record->mapping.path != '/')
        return;
    struct mapped_file file = mapped_file_from(&record->mapping, record->time_ns);
    g_autofree char *path = (char *)file.path;
    file.tid = record->tid;
    binary_table_open(collector->binaries, &file);
    if (collector->cpus[0].stays_awake && runtime_kind_of(path) == RUNTIME_PYTHON)
        collector_drain_soon(collector);
}

static void look_ahead(void *pointer) {
    const struct tasks *source = pointer;
    for (unsigned i = 0; i < source->streams->len; i++)
        perf_ring_visit_code(((struct perf_stream *)source->streams->pdata[i])->ring, open_binary, source->collector);
}

static gboolean on_poll_timer(void *source) {
    look_ahead(source);
    return G_SOURCE_CONTINUE;
}

static void update_polling(struct tasks *source) {
    const struct collector *collector = source->collector;
    guint poll_ms = collector->sched_controls ? 0 : collector->cpus[0].stays_awake ? RUN_POLL_MS : POLL_MS;
    if (poll_ms == source->poll_ms)
        return;
    g_clear_handle_id(&source->poll_timer, g_source_remove);
    source->poll_ms = poll_ms;
    source->poll_timer = poll_ms ? g_timeout_add(poll_ms, on_poll_timer, source) : 0;
}

static void continue_scan(struct tasks *source) {
    struct collector *collector = source->collector;
    if (!source->scan) {
        source->scanning = offload_start(task_scan_read, task_scan_free, source->scan = task_scan_new(0));
        source->needs_scan = false;
    }
    collector->drain_soon |= clock_now_ns() - source->scan->start_ns < NS_PER_S;
    if (!offload_wait(source->scanning, 0))
        return;
    task_table_apply_scan(collector->tasks, g_steal_pointer(&source->scan), collector->drained_ns);
    g_clear_pointer(&source->scanning, offload_release);
}

static void maintain(void *pointer) {
    struct tasks *source = pointer;
    struct collector *collector = source->collector;
    update_polling(source);
    if (!source->doubtful_since_ns)
        return;
    continue_scan(source);
    for (const struct cpu_state *cpu = collector->cpus; cpu < collector->cpus + collector->cpu_count; cpu++) {
        if (!cpu->recorded)
            continue;
        for (enum ring_kind kind = RING_SAMPLES; kind <= RING_SCHED; kind++)
            if (cpu->rings[kind])
                ring_writer_add_loss(cpu->rings[kind], LOST_TASK_EVENTS, source->lost, source->doubtful_since_ns,
                                     collector->drained_ns);
        source->lost = 0;
    }
    source->doubtful_since_ns = source->scan || source->needs_scan ? collector->drained_ns : 0;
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
    struct task_scan *scan = task_scan_new(0);
    task_scan_read(scan);
    task_table_apply_scan(collector->tasks, scan, scan->start_ns - 1);
    task_scan_free(scan);
    return 0;
}

static void stop(void *pointer) {
    struct tasks *source = pointer;
    offload_release(source->scanning);
    g_clear_handle_id(&source->poll_timer, g_source_remove);
    g_ptr_array_unref(source->streams);
    g_free(source);
}

const struct source_class tasks_source = {
    .name = "tasks", .start = start, .stop = stop, .maintain = maintain, .look_ahead = look_ahead};
