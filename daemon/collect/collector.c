#include "daemon/collect/collector.h"

#include "base/error.h"
#include "base/fd.h"
#include "base/units.h"
#include "daemon/collect/pmu_plan.h"
#include "daemon/common/log.h"
#include "daemon/common/priority.h"
#include "track/jit_watcher.h"

enum {
    DRAIN_INTERVAL_MS = 100,
    IDLE_INTERVAL_MS = 955, /* one per summary; each ends in a flush */
    URGENT_INTERVAL_MS = 10,
    CATCH_UP_POLL_US = 500
};

/* A record is timestamped shortly before it becomes visible, so the merge stays this far behind the clock. */
#define MERGE_LAG_NS NS_PER_MS
#define CPU_RINGS_MAX (16 * MIB)
#define CPU_RINGS_MIN (256 * KIB)
#define FLUSH_INTERVAL_NS (450 * NS_PER_MS)
#define SUMMARY_INTERVAL_NS (950 * NS_PER_MS)

#define FOR_EACH_SOURCE(collector, i, method)                  \
    for (size_t(i) = 0; (i) < (collector)->class_count; (i)++) \
        if ((collector)->sources[i] && (collector)->classes[i]->method)

void collector_drain(struct collector *collector) {
    priority_follow_load();
    collector->drained_ns = MAX(collector->drained_ns, clock_now_ns() - MERGE_LAG_NS);
    streams_merge(collector->streams, collector->drained_ns);
    if (collector->samples)
        sample_queue_finish(collector->samples);
    for (unsigned i = 0; i < collector->streams->len; i++) {
        struct stream *stream = collector->streams->pdata[i];
        if (stream->release)
            stream->release(stream);
    }
}

void collector_look_ahead(struct collector *collector) {
    FOR_EACH_SOURCE (collector, i, look_ahead)
        collector->classes[i]->look_ahead(collector->sources[i]);
}

static gboolean on_timer(void *context);

void collector_drain_soon(struct collector *collector) {
    if (!collector->timer)
        return;
    g_source_remove(collector->timer);
    collector->timer = g_timeout_add(URGENT_INTERVAL_MS, on_timer, collector);
}

void collector_maintain(struct collector *collector) {
    if (collector->is_host_idle && collector->timer) {
        g_source_remove(collector->timer);
        collector->timer = g_timeout_add(DRAIN_INTERVAL_MS, on_timer, collector);
        collector->is_host_idle = false;
    }
    FOR_EACH_SOURCE (collector, i, maintain)
        collector->classes[i]->maintain(collector->sources[i]);
    if (collector->samples)
        sample_queue_finish(collector->samples);
}

static bool catch_up(struct collector *collector, int64_t time_ns) {
    bool done = collector->drained_ns >= time_ns;
    FOR_EACH_SOURCE (collector, i, catch_up)
        done &= collector->classes[i]->catch_up(collector->sources[i], time_ns);
    return done;
}

void collector_request_counters(struct collector *collector) {
    catch_up(collector, clock_now_ns());
}

static void summarize(struct collector *collector) {
    FOR_EACH_SOURCE (collector, i, summarize)
        collector->classes[i]->summarize(collector->sources[i], collector->summarized_ns, collector->drained_ns);
    collector->summarized_ns = collector->drained_ns;
    task_table_reap(collector->tasks, collector->drained_ns);
    binary_table_tidy(collector->binaries, collector->drained_ns);
}

static void write_out(struct collector *collector, bool everything) {
    store_writer_flush(collector->writer, collector->drained_ns, everything);
    collector->flushed_ns = collector->drained_ns;
}

void collector_flush(struct collector *collector) {
    for (int64_t now_ns = clock_now_ns(); !catch_up(collector, now_ns);) {
        g_usleep(CATCH_UP_POLL_US);
        collector_drain(collector);
    }
    collector_maintain(collector);
    summarize(collector);
    write_out(collector, true);
    jit_watcher_flush(archiver_jits(collector->archiver));
}

void collector_release_volumes(struct collector *collector, int64_t unused_ns) {
    if (!binary_table_holds_volumes(collector->binaries))
        return;
    task_table_reap(collector->tasks, collector->drained_ns);
    collector_look_ahead(collector);
    binary_table_release_volumes(collector->binaries, collector->drained_ns - unused_ns);
}

void collector_finish(struct collector *collector) {
    if (!collector || !collector->cpu_count)
        return;
    /* Resume the paused CPUs, whose counters have not been read since they were paused. */
    for (struct cpu_state *cpu = collector->cpus; cpu < collector->cpus + collector->cpu_count; cpu++)
        cpu->stays_awake = true;
    collector_maintain(collector);
    collector_flush(collector);
}

static gboolean on_timer(void *context) {
    struct collector *collector = context;
    collector->drain_soon = false;
    collector->timer = 0;
    collector_drain(collector);
    collector_maintain(collector);
    /* Counter readings are requested one drain before the summary, so that both are written in one block. */
    int64_t summary_due_ns = collector->summarized_ns + SUMMARY_INTERVAL_NS;
    int64_t request_ns = summary_due_ns - (collector->is_host_idle ? IDLE_INTERVAL_MS : DRAIN_INTERVAL_MS) * NS_PER_MS;
    if (collector->cpus[0].stays_awake) /* a run's phases may be shorter than a summary */
        collector_request_counters(collector);
    else if (collector->drained_ns >= request_ns)
        catch_up(collector, request_ns);
    bool summary_due = collector->drained_ns >= summary_due_ns;
    if (summary_due)
        summarize(collector);
    if (summary_due && !collector->is_host_idle) /* an idle host loads no modules */
        kernel_maps_refresh(collector->kernel);
    if (summary_due || collector->drained_ns - collector->flushed_ns >= FLUSH_INTERVAL_NS)
        write_out(collector, false);
    collector->on_drained(collector->context);
    collector->is_host_idle = false;
    FOR_EACH_SOURCE (collector, i, check_idle)
        collector->is_host_idle |= collector->classes[i]->check_idle(collector->sources[i]);
    /* Otherwise unflushed data plus the long sleep could make a crash lose more than a second. */
    if (collector->is_host_idle && collector->flushed_ns < collector->drained_ns)
        write_out(collector, false);
    collector->timer = g_timeout_add(collector->drain_soon     ? URGENT_INTERVAL_MS
                                     : collector->is_host_idle ? IDLE_INTERVAL_MS
                                                               : DRAIN_INTERVAL_MS,
                                     on_timer, collector);
    return G_SOURCE_REMOVE;
}

void collector_use_ring(struct collector *collector, enum ring_kind kind) {
    for (struct cpu_state *cpu = collector->cpus; cpu < collector->cpus + collector->cpu_count; cpu++)
        if (cpu->recorded)
            cpu->rings[kind] = store_writer_ring(collector->writer, cpu->cpu, kind);
}

int collector_open_ring(struct collector *collector, struct perf_event_attr attr, uint32_t cpu, size_t size,
                        size_t wake_bytes, struct perf_ring **ret_ring, GError **error) {
    return collector->per_process
               ? per_process_events_open_ring(collector->per_process, attr, cpu, size, wake_bytes, ret_ring, error)
               : perf_ring_open(attr, cpu, size, wake_bytes, ret_ring, error);
}

size_t collector_ring_size(const struct collector *collector, size_t wanted, unsigned percent) {
    uint64_t most = MIN(wanted, collector->ring_bytes / collector->cpu_count * percent / 100);
    return (size_t)1 << (g_bit_storage(MAX(most, 128 * KIB)) - 1);
}

void collector_report(struct collector *collector, const char *check, bool ok, const char *remedy, const char *format,
                      ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *detail = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!ok && g_strcmp0(detail, doc_string(doc_get(collector->checks, check), "detail")) != 0)
        log_line(LOG_WARNING, "%s: %s; %s", check, detail, remedy);
    json_object *line = doc_add_map(collector->checks, check);
    doc_set_bool(line, "ok", ok);
    doc_set_string(line, "detail", detail);
    doc_set_string(line, "remedy", ok ? NULL : remedy);
}

static void stop_sources(struct collector *collector) {
    for (unsigned i = 0; i < collector->cpu_count; i++)
        for (enum ring_kind kind = 0; kind < RING_COUNT; kind++)
            ring_writer_end(collector->cpus[i].rings[kind], collector->drained_ns);
    g_clear_pointer(&collector->samples, sample_queue_free);
    g_ptr_array_set_size(collector->streams, 0);
    for (size_t i = collector->class_count; i-- > 0;)
        if (collector->sources[i])
            collector->classes[i]->stop(g_steal_pointer(&collector->sources[i]));
    g_clear_pointer(&collector->cpus, g_free);
    collector->cpu_count = 0;
}

/* The kernel recreates this folder when a CPU comes on line, also after a suspend, so its inode tells. Asking a perf
 * event whether it still counts would interrupt the CPU. Returns 0 for a CPU that is off line. */
static uint64_t online_generation_of(uint32_t cpu) {
    char path[64];
    struct stat folder;
    g_snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%u/topology", cpu);
    return stat(path, &folder) == 0 ? folder.st_ino : 0;
}

static void find_cpus(struct collector *collector) {
    const struct idset *wanted = collector->config->cpus;
    idset_free(collector->online);
    collector->online = idset_read_cpus("online");
    collector->cpu_count = collector->online->count;
    collector->recorded_count = 0;
    collector->cpus = g_new0(struct cpu_state, collector->cpu_count);
    for (unsigned i = 0; i < collector->cpu_count; i++) {
        uint32_t cpu = collector->online->ids[i];
        collector->cpus[i] = (struct cpu_state){.cpu = cpu,
                                                .recorded = !wanted || idset_contains(wanted, cpu),
                                                .online_generation = online_generation_of(cpu),
                                                .checked_ns = clock_now_ns(),
                                                .freq_hz = collector->per_process ? collector->per_process->freq_hz
                                                                                  : collector->config->freq_hz};
        collector->recorded_count += collector->cpus[i].recorded;
    }
}

static int start_source(struct collector *collector, size_t i, GError **error) {
    g_autoptr(GError) cause = NULL;
    unsigned streams = collector->streams->len;
    int r = collector->per_process && collector->classes[i]->needs_cpu_wide
                ? 0
                : collector->classes[i]->start(collector, &collector->sources[i], &cause);
    if (r == 0)
        return 0;
    if (!collector->classes[i]->remedy) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return r;
    }
    g_ptr_array_set_size(collector->streams, (int)streams);
    if (collector->sources[i])
        collector->classes[i]->stop(g_steal_pointer(&collector->sources[i]));
    collector_report(collector, collector->classes[i]->name, false, collector->classes[i]->remedy, "not measured: %s",
                     cause->message);
    return 0;
}

static int try_sources(struct collector *collector, GError **error) {
    find_cpus(collector);
    if (collector->recorded_count == 0)
        return error_set(error, ENODEV, "none of the CPUs to record is on line");
    collector->sample_threads = config_sample_threads(collector->config, collector->recorded_count);
    store_writer_group_samples(collector->writer, collector->sample_threads, collector->drained_ns);
    collector_use_ring(collector, RING_SUMMARY);
    if (collector->config->pmu && !collector->per_process)
        pmu_plan_make(collector->config, collector->cpus, collector->cpu_count);
    for (size_t i = 0; i < collector->class_count; i++) {
        int r = start_source(collector, i, error);
        if (r < 0) {
            stop_sources(collector);
            return r;
        }
    }
    collector->samples = sample_queue_new(&collector->sampling, collector->sample_threads);
    collector->drained_ns = collector->flushed_ns = collector->summarized_ns = clock_now_ns();
    for (unsigned i = 0; i < collector->cpu_count; i++)
        for (enum ring_kind kind = 0; kind < RING_COUNT; kind++)
            if (collector->cpus[i].rings[kind])
                ring_writer_begin(collector->cpus[i].rings[kind], collector->drained_ns);
    return 0;
}

/* Without CAP_IPC_LOCK, only trying tells how much memory the kernel will lock. */
static bool shrink_rings(struct collector *collector) {
    if (collector->per_process)
        return per_process_events_shrink(collector->per_process);
    collector->ring_bytes = MIN(collector->ring_bytes, collector->online->count * CPU_RINGS_MAX) / 2;
    return collector->ring_bytes >= collector->online->count * CPU_RINGS_MIN;
}

static int start_sources(struct collector *collector, GError **error) {
    collector->ring_bytes = collector->config->ring_bytes;
    json_object_object_del(collector->checks, "ring memory");
    int r = try_sources(collector, error);
    for (; r == -EPERM && shrink_rings(collector); r = try_sources(collector, error))
        g_clear_error(error);
    g_autofree char *size = format_size(collector->ring_bytes);
    if (r == 0 && collector->ring_bytes < collector->config->ring_bytes)
        collector_report(collector, "ring memory", false, "raise 'ulimit -l', or grant CAP_IPC_LOCK",
                         "lowered to %s by the limit on locked memory, so a storm loses events sooner", size);
    return r;
}

int collector_restart(struct collector *collector, const struct config *config, GError **error) {
    collector_finish(collector);
    stop_sources(collector);
    collector->config = config;
    return start_sources(collector, error);
}

static bool check_cpu_restart(struct cpu_state *cpu, int64_t now_ns) {
    uint64_t online_generation = online_generation_of(cpu->cpu);
    bool has_restarted = online_generation && online_generation != cpu->online_generation;
    for (enum ring_kind kind = 0; has_restarted && kind < RING_COUNT; kind++)
        if (cpu->rings[kind])
            ring_writer_add_loss(cpu->rings[kind], LOST_CPU_RESTARTED, 0, cpu->checked_ns, now_ns);
    cpu->checked_ns = now_ns;
    return has_restarted;
}

bool collector_check_cpus(struct collector *collector) {
    if (collector->per_process)
        return false;
    bool any_restarted = false;
    for (struct cpu_state *cpu = collector->cpus; cpu < collector->cpus + collector->cpu_count; cpu++)
        any_restarted |= check_cpu_restart(cpu, clock_now_ns());
    g_autoptr(idset) online = idset_read_cpus("online");
    return online->count && (any_restarted || online->count != collector->online->count ||
                             memcmp(online->ids, collector->online->ids, online->count * sizeof *online->ids) != 0);
}

static void archive_object(void *context, const char *key) {
    struct collector *collector = context;
    HOLD_CODE_LOCK;
    struct binary *binary = binary_table_find(collector->binaries, key);
    if (binary)
        archiver_add_binary(collector->archiver, binary, collector->config->runs_only ? NEED_SYMBOLS : NEED_DETAILS);
    else if (g_str_equal(key, kernel_maps_key(collector->kernel)))
        archiver_add_kernel(collector->archiver, key);
}

static void on_ring_ready(void *collector) {
    collector_drain(collector);
}

int collector_new(const struct source_class *const *classes, const struct config *config,
                  struct per_process_events *per_process, struct store_writer *writer, struct archiver *archiver,
                  void (*on_drained)(void *context), void *context, struct collector **ret_collector, GError **error) {
    g_autoptr(collector) collector = g_new(struct collector, 1);
    *collector = (struct collector){
        .config = config,
        .per_process = per_process,
        .writer = writer,
        .archiver = archiver,
        .binaries = binary_table_new(),
        .kernel = kernel_maps_new(),
        .streams = g_ptr_array_new(),
        .ring_poll = ring_poll_new(on_ring_ready, collector),
        .classes = classes,
        .checks = json_object_new_object(),
        .overhead.costs = unit_costs_of_host(),
        .on_drained = on_drained,
        .context = context,
    };
    while (classes[collector->class_count])
        collector->class_count++;
    collector->sources = g_new0(void *, collector->class_count);
    collector->sampling = (struct sample_context){
        collector->binaries, collector->kernel,           archiver,
        remote_memory_new(), &collector->thread_pointers, .frame_capture = &collector->frame_capture};
    collector->tasks = task_table_new(collector->binaries);
    store_writer_watch_objects(writer, archive_object, collector);
    /* Archive the kernel's symbols while the BPF programs load, rather than at the start of a benchmark. */
    if (!per_process || !per_process->user_only)
        store_writer_need_object(writer, kernel_maps_key(collector->kernel));
    int r = start_sources(collector, error);
    if (r < 0)
        return r;
    collector->timer = g_timeout_add(DRAIN_INTERVAL_MS, on_timer, collector);
    *ret_collector = g_steal_pointer(&collector);
    return 0;
}

void collector_free(struct collector *collector) {
    if (!collector)
        return;
    stop_sources(collector);
    store_writer_watch_objects(collector->writer, NULL, NULL);
    g_clear_handle_id(&collector->timer, g_source_remove);
    ring_poll_free(collector->ring_poll);
    remote_memory_free(collector->sampling.remote_memory);
    task_table_free(collector->tasks);
    binary_table_free(collector->binaries);
    kernel_maps_free(collector->kernel);
    per_process_events_free(collector->per_process);
    idset_free(collector->online);
    g_ptr_array_unref(collector->streams);
    json_object_put(collector->checks);
    g_free(collector->sources);
    g_free(collector);
}
