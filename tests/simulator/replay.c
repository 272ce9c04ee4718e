#include "replay.h"

#include "format/dictionary_entry.h"
#include "script.h"
#include "simulator.h"
#include "track/archiver.h"
#include "writer/run_writer.h"

/* As the daemon does. */
#define FLUSH_INTERVAL_NS (500 * NS_PER_MS)
#define SUMMARY_INTERVAL_NS NS_PER_S

struct recorder {
    const struct replay *replay;
    struct store_writer *writer;
    struct archiver *archiver;
    struct task_table *tasks;
    struct sched_tracker *schedule;
    struct cpu_state *cores;
    struct event_info clock, blocking, faults, hypervisor;
    int64_t flushed_ns, summarized_ns;
};

static void archive_object(void *context, const char *key) {
    const struct recorder *recorder = context;
    archiver_add_binary(recorder->archiver, binary_table_find(recorder->replay->binaries, key), NEED_DETAILS);
}

static void add_sample(const struct recorder *recorder, const struct replay_event *event) {
    struct ring_writer *ring = store_writer_ring(recorder->writer, event->cpu, RING_SAMPLES);
    bool is_blocking = event->sample.is_blocking;
    struct record record = {RECORD_SAMPLE, event->time_ns, .task = &task_table_find(recorder->tasks, event->tid)->info};
    record.sample.event = is_blocking ? &recorder->blocking : &recorder->clock;
    record.sample.flags = is_blocking ? SAMPLE_BLOCKING | SAMPLE_EVIDENCE_ONLY : SAMPLE_EXAMINED;
    record.sample.period = is_blocking ? 1 : (uint64_t)event->sample.period_ns;
    record.sample.weight_ns = event->sample.period_ns;
    record.sample.frames = (const void *)event->sample.frames->data;
    record.sample.frame_count = event->sample.frames->len;
    ring_writer_add(ring, &record);
    uint32_t flags = is_blocking ? ACCESS_READ : ACCESS_READ | ACCESS_WRITE | ACCESS_ATOMIC | ACCESS_STALLED;
    if (event->sample.region)
        ring_writer_add(ring, &(struct record){RECORD_ACCESS, event->time_ns,
                                               .access = {event->sample.region, event->sample.offset,
                                                          is_blocking ? sizeof(uint32_t) : sizeof(uint64_t), flags}});
}

/* It inherits its name, so that it never has two at one moment. */
static void add_task(const struct recorder *recorder, const struct replay_event *event) {
    struct task *parent = task_table_find(recorder->tasks, event->fork.parent_tid);
    char *parents_comm = parent->info.comm;
    parent->info.comm = (char *)event->fork.comm;
    task_table_apply(recorder->tasks,
                     &(struct perf_record){PERF_RECORD_FORK, .time_ns = event->time_ns, event->fork.pid, event->tid,
                                           .task = {event->fork.parent_pid, event->fork.parent_tid}});
    parent->info.comm = parents_comm;
    sched_tracker_place(recorder->schedule, event->time_ns, event->tid, event->cpu);
}

static void apply(const struct recorder *recorder, const struct replay_event *event) {
    switch (event->kind) {
    case REPLAY_BEGIN_RUN:
        task_table_begin_run(recorder->tasks, event->run, SCRIPT_RINGSIDE_PID, event->time_ns);
        break;
    case REPLAY_END_RUN:
        task_table_end_run(recorder->tasks, event->run);
        break;
    case REPLAY_FORK:
        add_task(recorder, event);
        break;
    case REPLAY_RENAME:
        task_table_rename(recorder->tasks, task_table_find(recorder->tasks, event->tid), event->comm, event->time_ns);
        break;
    case REPLAY_EXIT:
        task_table_apply(recorder->tasks,
                         &(struct perf_record){PERF_RECORD_EXIT, .time_ns = event->time_ns, .tid = event->tid});
        break;
    case REPLAY_WAKE:
        sched_tracker_wake(recorder->schedule, event->time_ns, event->tid,
                           (struct wake_event){event->wake.waker.kind, event->wake.waker.number, event->wake.waker.cpu,
                                               event->wake.waker_tid},
                           event->wake.is_new);
        break;
    case REPLAY_SWITCH:
        sched_tracker_switch(recorder->schedule, event->cpu, event->time_ns, event->context_switch);
        break;
    case REPLAY_STEAL:
        ring_writer_add(store_writer_ring(recorder->writer, event->cpu, RING_SCHED),
                        &(struct record){RECORD_INTERRUPT, event->time_ns, event->stolen_ns,
                                         .interrupt = {&recorder->hypervisor, INTERRUPT_STEAL}});
        break;
    case REPLAY_SAMPLE:
        add_sample(recorder, event);
    }
}

static void flush(struct recorder *recorder, int64_t time_ns, bool is_last) {
    int64_t span_ns = time_ns - recorder->summarized_ns;
    if (span_ns >= SUMMARY_INTERVAL_NS || is_last) {
        sched_tracker_summarize(recorder->schedule, recorder->summarized_ns, time_ns);
        for (unsigned i = 0; i < recorder->replay->cpus->count; i++)
            ring_writer_add(recorder->cores[i].rings[RING_SUMMARY],
                            &(struct record){RECORD_COUNTER, time_ns, span_ns,
                                             .counter = {&recorder->faults, SCRIPT_FAULTS, span_ns, span_ns}});
        recorder->summarized_ns = time_ns;
    }
    store_writer_flush(recorder->writer, recorder->flushed_ns = time_ns, true);
}

static void flush_until(struct recorder *recorder, int64_t time_ns) {
    while (time_ns > recorder->flushed_ns + FLUSH_INTERVAL_NS)
        flush(recorder, recorder->flushed_ns + FLUSH_INTERVAL_NS, false);
}

static void add_parent(const struct recorder *recorder, uint32_t pid, const char *name, const char *cgroup) {
    int64_t start_ns = SIMULATION_START_NS - NS_PER_S;
    struct task *task = task_table_get_with_pid(recorder->tasks, pid, pid, start_ns);
    task->info.cgroups = g_strdup(cgroup);
    task_table_rename(recorder->tasks, task, name, start_ns);
    sched_tracker_place(recorder->schedule, start_ns, pid, recorder->cores[0].cpu);
}

static void begin(struct recorder *recorder) {
    const struct replay *replay = recorder->replay;
    entry_hash(ENTRY_EVENT, &recorder->clock.entry);
    entry_hash(ENTRY_EVENT, &recorder->blocking.entry);
    entry_hash(ENTRY_EVENT, &recorder->faults.entry);
    entry_hash(ENTRY_EVENT, &recorder->hypervisor.entry);
    store_writer_watch_objects(recorder->writer, archive_object, recorder);
    task_table_make_foreign(recorder->tasks);
    for (unsigned i = 0; i < replay->cpus->count; i++) {
        struct cpu_state *core = &recorder->cores[i];
        *core = (struct cpu_state){replay->cpus->ids[i], .recorded = true};
        for (enum ring_kind kind = 0; kind < RING_COUNT; kind++)
            ring_writer_begin(core->rings[kind] = store_writer_ring(recorder->writer, core->cpu, kind),
                              replay->start_ns);
    }
    recorder->schedule = sched_tracker_new(recorder->tasks, recorder->cores, replay->cpus->count, replay->start_ns);
    add_parent(recorder, SCRIPT_RINGSIDE_PID, "ringside", "/user.slice/bench.scope");
    add_parent(recorder, SCRIPT_CRON_PID, "cron", "/system.slice/cron.service");
}

static int end(struct recorder *recorder) {
    const struct replay *replay = recorder->replay;
    flush_until(recorder, replay->end_ns);
    flush(recorder, replay->end_ns, true);
    for (unsigned i = 0; i < replay->cpus->count * RING_COUNT; i++)
        ring_writer_end(recorder->cores[i / RING_COUNT].rings[i % RING_COUNT], replay->end_ns);
    int r = store_writer_failure(recorder->writer);
    archiver_free(recorder->archiver);
    store_writer_free(recorder->writer);
    sched_tracker_free(recorder->schedule);
    task_table_free(recorder->tasks);
    g_free(recorder->cores);
    return r;
}

/* At one moment, tasks change in the order of the script, then CPUs switch, and then they are sampled. */
static int rank(const struct replay_event *event) {
    return event->kind < REPLAY_SWITCH ? 0 : (int)event->kind;
}

static int compare_events(const void *left, const void *right) {
    const struct replay_event *a = left, *b = right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns) ?: rank(a) - rank(b);
}

int replay_into_store(const struct replay *replay) {
    struct retention *retention = retention_new(replay->store);
    retention_set_max_size(retention, SIMULATION_MAX_SIZE);
    struct recorder recorder = {
        .replay = replay,
        .writer = store_writer_new(replay->store, retention, SIMULATION_BOOT,
                                   SIMULATION_WALL_OFFSET_NS - replay->set_back_ns),
        .archiver = archiver_new(replay->store, retention),
        .tasks = task_table_new(replay->binaries),
        .cores = g_new(struct cpu_state, replay->cpus->count),
        .clock.name = (char *)"cpu-clock",
        .blocking.name = (char *)"blocking",
        .faults.name = (char *)"page-faults",
        .hypervisor.name = (char *)"hypervisor",
        .flushed_ns = replay->start_ns,
        .summarized_ns = replay->start_ns,
    };
    begin(&recorder);
    g_array_sort(replay->events, compare_events);
    for (unsigned i = 0; i < replay->events->len; i++) {
        const struct replay_event *event = &g_array_index(replay->events, struct replay_event, i);
        flush_until(&recorder, event->time_ns);
        apply(&recorder, event);
    }
    int r = end(&recorder);
    for (unsigned i = 0; r == 0 && i < replay->runs->len; i++)
        r = run_write(retention, replay->runs->pdata[i]);
    retention_free(retention);
    return r;
}
