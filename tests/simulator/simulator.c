#include "simulator.h"

#include <malloc.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "daemon/sources/sched_stream.h"
#include "format/dictionary_entry.h"
#include "track/sample_queue.h"

/* The daemon's rhythm, in drains. */
#define DRAIN_INTERVAL_NS (100 * NS_PER_MS)
enum {
    DRAINS_PER_FLUSH = 5,
    DRAINS_PER_SUMMARY = 10,
    RING_SLOTS = 1 << 14
};

/* One core's ring of samples. */
struct sample_stream {
    struct stream stream;
    struct recording *recording;
    struct cpu_state *core;
    int64_t next_ns;
};

struct recording {
    const struct simulation *simulation;
    struct retention *retention;
    struct store_writer *writer;
    struct binary_table *binaries;
    struct sched_stream_args setting;
    struct cpu_state *cores;
    struct sched_event *events;
    struct stream *stream;
    GPtrArray *streams; /* that one, and then those of samples */
    struct sample_stream *sample_streams;
    struct sample_queue *samples;
    struct kernel_maps *kernel;
    struct event_info clock;
    uint64_t sample_count;
    int64_t drained_ns, summarized_ns, cpu_ns, wall_ns, first_bytes, most_bytes;
    unsigned drains;
    bool hurry;
    struct overhead overhead;
    int failure;
};

static int64_t resident_bytes(void) {
    g_autofree char *sizes = file_read_text("/proc/self/statm");
    return g_ascii_strtoll(strchr(sizes, ' '), NULL, 10) * getpagesize();
}

static void name_threads(struct task_table *tasks, unsigned count) {
    for (uint32_t i = 0; i < count; i++) {
        uint32_t process = i / MODEL_PROCESS_THREADS, pid = MODEL_FIRST_TID + process * MODEL_PROCESS_THREADS;
        struct task *task = task_table_get_with_pid(tasks, pid, MODEL_FIRST_TID + i, SIMULATION_START_NS - NS_PER_S);
        g_autofree char *name = task->info.tid == pid ? g_strdup_printf("server%u", process)
                                                      : g_strdup_printf("worker%u", i % MODEL_PROCESS_THREADS);
        task->info.cgroups = g_strdup_printf("/system.slice/server%u.service", process);
        task_table_rename(tasks, task, name, SIMULATION_START_NS - NS_PER_S);
    }
}

/* Returns whether the ring is full. */
static bool push(struct recording *recording, struct model_event event) {
    struct sched_control *control = &recording->setting.rings.controls[event.cpu];
    recording->events[(size_t)event.cpu * RING_SLOTS + control->head++ % RING_SLOTS] = event.event;
    return control->head - control->tail == RING_SLOTS;
}

static void open_rings(struct recording *recording) {
    const struct simulation *simulation = recording->simulation;
    recording->cores = g_new(struct cpu_state, simulation->cores);
    for (uint32_t cpu = 0; cpu < simulation->cores; cpu++) {
        struct cpu_state *core = &recording->cores[cpu];
        *core = (struct cpu_state){cpu, .recorded = !simulation->has_one_cpu || cpu == simulation->cpu};
        for (enum ring_kind kind = simulation->samples ? RING_SAMPLES : RING_SCHED;
             core->recorded && kind <= RING_SUMMARY; kind++)
            ring_writer_begin(core->rings[kind] = store_writer_ring(recording->writer, cpu, kind),
                              recording->drained_ns);
    }
}

/* An idle core is sampled too, as if its first thread ran. */
static int64_t advance_samples(struct stream *base, int64_t until_ns) {
    struct sample_stream *stream = (struct sample_stream *)base;
    struct recording *recording = stream->recording;
    const struct sample_pool *pool = recording->simulation->samples;
    for (; stream->next_ns <= until_ns; stream->next_ns += NS_PER_S / recording->simulation->sample_hz) {
        const struct span *raw =
            &g_array_index(pool->records, struct span, recording->sample_count++ % pool->records->len);
        const struct span *next =
            &g_array_index(pool->records, struct span, recording->sample_count % pool->records->len);
        for (size_t at = 0; at < 320; at += 64) { /* as perf_ring_peek does */
            __builtin_prefetch(next->at + at);
            __builtin_prefetch(next->end - 1 - at);
        }
        struct queued_sample sample = {.config = {&recording->clock, 1, .profile = true, .examine = ACCESS_SUPPORTED},
                                       stream->core};
        g_assert(perf_record_parse(&pool->attr, *raw, &sample.record) == 0);
        sample.record.time_ns = stream->next_ns;
        sample_queue_add(
            recording->samples,
            task_table_find(recording->setting.tasks, stream->core->running_tid ?: MODEL_FIRST_TID + stream->core->cpu),
            &sample);
    }
    return stream->next_ns;
}

static void begin_samples(struct recording *recording) {
    const struct simulation *simulation = recording->simulation;
    recording->clock.name = (char *)"cpu-clock";
    entry_hash(ENTRY_EVENT, &recording->clock.entry);
    struct address_space *space = sample_pool_space(simulation->samples, recording->binaries);
    for (uint32_t i = 0; i < simulation->threads; i += MODEL_PROCESS_THREADS)
        address_space_refresh(&task_table_find(recording->setting.tasks, MODEL_FIRST_TID + i)->process->space,
                              address_space_new(space), 0);
    address_space_free(space);
    recording->sample_streams = g_new(struct sample_stream, simulation->cores);
    for (uint32_t cpu = 0; cpu < simulation->cores; cpu++) {
        recording->sample_streams[cpu] = (struct sample_stream){
            {advance_samples},
            recording,
            &recording->cores[cpu],
            recording->drained_ns + 1 + cpu * NS_PER_S / simulation->sample_hz / simulation->cores};
        g_ptr_array_add(recording->streams, &recording->sample_streams[cpu]);
    }
}

static void begin(struct recording *recording, const struct store *store, struct model *model) {
    unsigned cores = recording->simulation->cores;
    recording->drained_ns = recording->summarized_ns = model_begin_truth(model);
    recording->events = g_new(struct sched_event, (size_t)cores * RING_SLOTS);
    memset(recording->events, 0xff, (size_t)cores * RING_SLOTS * sizeof *recording->events);
    malloc_trim(0);
    recording->first_bytes = resident_bytes();
    recording->retention = retention_new(store);
    retention_set_max_size(recording->retention, recording->simulation->max_size);
    recording->writer = store_writer_new(store, recording->retention, SIMULATION_BOOT, SIMULATION_WALL_OFFSET_NS);
    store_writer_group_samples(recording->writer, recording->simulation->sample_threads, recording->drained_ns);
    open_rings(recording);
    recording->binaries = binary_table_new();
    struct task_table *tasks = task_table_new(recording->binaries);
    task_table_make_foreign(tasks);
    name_threads(tasks, recording->simulation->threads);
    recording->setting = (struct sched_stream_args){
        .rings = {g_new0(struct sched_control, cores), recording->events, RING_SLOTS},
        .tasks = tasks,
        .schedule = sched_tracker_new(tasks, recording->cores, cores, recording->drained_ns),
        .cpus = recording->cores,
        .cpu_count = cores,
        .horizon_ns = &recording->drained_ns,
        .hurry = &recording->hurry,
        .overhead = &recording->overhead,
        .sorts_on_thread = recording->simulation->sample_threads > 1,
    };
    recording->stream = sched_stream_new(recording->setting);
    recording->streams = g_ptr_array_new();
    g_ptr_array_add(recording->streams, recording->stream);
    recording->kernel = recording->simulation->samples ? kernel_maps_new() : NULL;
    recording->samples = sample_queue_new(&(struct sample_context){recording->binaries, recording->kernel},
                                          recording->simulation->sample_threads);
    if (recording->simulation->samples)
        begin_samples(recording);
    for (uint32_t cpu = 0; cpu < cores; cpu++)
        push(recording, (struct model_event){cpu,
                                             {(uint64_t)recording->drained_ns,
                                              SCHED_EVENT_SYNC << SCHED_ID_BITS | model_running(model, cpu)}});
}

static void drain(struct recording *recording, int64_t time_ns, bool is_last) {
    recording->cpu_ns -= clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    recording->wall_ns -= clock_now_ns();
    streams_merge(recording->streams, recording->drained_ns = time_ns);
    sample_queue_finish(recording->samples);
    if (++recording->drains % DRAINS_PER_SUMMARY == 0 || is_last) {
        sched_tracker_summarize(recording->setting.schedule, recording->summarized_ns, time_ns);
        recording->summarized_ns = time_ns;
    }
    if (recording->drains % DRAINS_PER_FLUSH == 0 || is_last)
        store_writer_flush(recording->writer, time_ns, is_last);
    if (recording->simulation->is_timed)
        store_writer_wait(recording->writer);
    recording->wall_ns += clock_now_ns();
    recording->failure = recording->failure ?: store_writer_failure(recording->writer);
    recording->cpu_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t bytes = resident_bytes();
    recording->most_bytes = MAX(recording->most_bytes, bytes);
}

static void end(struct recording *recording) {
    for (unsigned i = 0; i < recording->simulation->cores; i++)
        for (enum ring_kind kind = 0; kind < RING_COUNT; kind++)
            ring_writer_end(recording->cores[i].rings[kind], recording->drained_ns);
    sample_queue_free(recording->samples);
    kernel_maps_free(recording->kernel);
    g_ptr_array_unref(recording->streams);
    g_free(recording->sample_streams);
    sched_stream_free(recording->stream);
    task_table_observe(recording->setting.tasks, NULL, NULL);
    sched_tracker_free(recording->setting.schedule);
    task_table_free(recording->setting.tasks);
    binary_table_free(recording->binaries);
    store_writer_free(recording->writer);
    retention_free(recording->retention);
    g_free(recording->setting.rings.controls);
    g_free(recording->events);
    g_free(recording->cores);
}

static int64_t other_threads_cpu_ns(void) {
    int64_t own_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    return clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - own_ns;
}

static int64_t cpu_ns_of_threads(const char *name) {
    g_autoptr(GPtrArray) tids = fd_list_folder(-1, "/proc/self/task");
    int64_t ns = 0;
    for (unsigned i = 0; i < tids->len; i++) {
        g_autofree char *comm = file_read_text("/proc/self/task/%s/comm", (const char *)tids->pdata[i]),
                        *times = file_read_text("/proc/self/task/%s/schedstat", (const char *)tids->pdata[i]);
        ns += g_strcmp0(comm, name) == 0 && times ? g_ascii_strtoll(times, NULL, 10) : 0;
    }
    return ns;
}

static int record(const struct simulation *simulation, const struct store *store, struct model *model,
                  struct simulation_result *ret_result) {
    int64_t now_ns = SIMULATION_START_NS, from_ns = now_ns + (simulation->for_ns ? simulation->from_ns : 0);
    int64_t to_ns = simulation->for_ns ? from_ns + simulation->for_ns : INT64_MAX, others_ns = other_threads_cpu_ns();
    uint64_t left = simulation->events;
    for (; left && now_ns < from_ns; left--)
        now_ns = (int64_t)model_next(model).event.time_ns;
    struct recording recording = {.simulation = simulation};
    begin(&recording, store, model);
    for (; left && now_ns < to_ns; left--) {
        struct model_event event = model_next(model);
        now_ns = (int64_t)event.event.time_ns;
        if (push(&recording, event) || now_ns - recording.drained_ns >= DRAIN_INTERVAL_NS)
            drain(&recording, now_ns, false);
    }
    drain(&recording, now_ns + 1, true);
    *ret_result = (struct simulation_result){model_take_truth(model),
                                             recording.cpu_ns,
                                             other_threads_cpu_ns() - others_ns,
                                             recording.most_bytes - recording.first_bytes,
                                             cpu_ns_of_threads("sort"),
                                             cpu_ns_of_threads("samples"),
                                             recording.wall_ns,
                                             recording.sample_count};
    end(&recording);
    return recording.failure;
}

int simulate(struct simulation simulation, const char *path, struct simulation_result *ret_result, GError **error) {
    simulation.cores = simulation.cores ?: 256;
    simulation.threads = simulation.threads ?: 20000;
    simulation.max_size = simulation.max_size ?: SIMULATION_MAX_SIZE;
    g_autoptr(store) store = NULL;
    int r = store_open_for_writing(path, &store, error);
    if (r == 0)
        r = store_set_max_size(store, simulation.max_size, error);
    if (r != 0)
        return r;
    struct model *model = model_new(simulation.cores, simulation.threads, simulation.core_events_per_s ?: 20000,
                                    simulation.seed, SIMULATION_START_NS);
    struct simulation_result result;
    r = record(&simulation, store, model, &result);
    model_free(model);
    if (r < 0) {
        simulation_result_clear(&result);
        return error_set(error, -r, "cannot write to %s: %s", path, g_strerror(-r));
    }
    *ret_result = result;
    return 0;
}

void simulation_result_clear(struct simulation_result *result) {
    g_free(result->truth.cores);
    g_free(result->truth.threads);
    *result = (struct simulation_result){0};
}
