#include "track/sched_tracker.h"

struct cpu_sched {
    struct sched_tracker *schedule;
    struct cpu_state *core; /* NULL for a CPU that is off line */
    struct ring_writer *ring;
    uint64_t written_id;       /* the entry of the task that the ring has as running; 0 for idle */
    int64_t observed_since_ns; /* nothing is claimed of the time before this */
    int64_t busy_since_ns;
    GQueue runnable;
    struct record activity;
};

struct sched_tracker {
    struct task_table *tasks;
    struct cpu_sched *cpus; /* by CPU id */
    uint32_t cpu_sched_count;
};

/* A ring may open a block at any record, and asks then how things stand. So records go out before the state changes. */
static void emit(struct cpu_sched *cpu_sched, const struct record *record) {
    if (cpu_sched->ring)
        ring_writer_add(cpu_sched->ring, record);
}

/* For the records that come by the million, whose callers set the rest. An initialiser would clear the whole union,
 * which GCC does with "rep stos", at a tenth of the cost of an event. */
static void begin_record(struct record *record, enum record_type type, int64_t time_ns, const struct task_info *task) {
    record->type = type;
    record->time_ns = time_ns;
    record->duration_ns = 0;
    record->task = task;
}

static const struct task_info *info_of(const struct task *task) {
    return task ? &task->info : NULL;
}

static struct offcpu_times history_of(const struct sched_tracker *schedule, const struct task *task, int64_t time_ns) {
    const struct task_sched_state *state = &task->schedule;
    int64_t floor_ns = MIN(schedule->cpus[state->cpu].observed_since_ns, time_ns);
    int64_t left_ns = CLAMP(state->left_ns, floor_ns, time_ns);
    int64_t woken_ns = state->phase == PHASE_BLOCKED ? time_ns : CLAMP(state->woken_ns, left_ns, time_ns);
    struct offcpu_times history = {woken_ns - left_ns, time_ns - woken_ns, state->waker};
    if (state->waker_tid)
        history.waker.task = info_of(task_table_find(schedule->tasks, state->waker_tid));
    return history;
}

static void emit_off_cpu(struct cpu_sched *cpu_sched, const struct task *task, int64_t time_ns) {
    emit(cpu_sched, &(struct record){.type = RECORD_OFF_CPU,
                                     .time_ns = time_ns,
                                     .task = &task->info,
                                     .off_cpu = {task->schedule.phase == PHASE_RUNNABLE,
                                                 history_of(cpu_sched->schedule, task, time_ns)}});
}

static void emit_running(struct cpu_sched *cpu_sched, const struct task *task, int64_t time_ns) {
    emit(cpu_sched, &(struct record){.type = RECORD_RUNNING, .time_ns = time_ns, .task = info_of(task)});
    cpu_sched->written_id = task ? task->info.entry.id : 0;
}

static void open_block(void *context, int64_t time_ns) {
    struct cpu_sched *cpu_sched = context;
    emit_running(cpu_sched, task_table_find(cpu_sched->schedule->tasks, cpu_sched->core->running_tid), time_ns);
    for (const GList *link = cpu_sched->runnable.head; link; link = link->next)
        emit_off_cpu(cpu_sched, link->data, time_ns);
}

static void enqueue(struct cpu_sched *cpu_sched, struct task *task) {
    task_dequeue(task);
    task->schedule.phase = PHASE_RUNNABLE;
    task->schedule.link = (GList){.data = task};
    g_queue_push_tail_link(task->schedule.queue = &cpu_sched->runnable, &task->schedule.link);
}

static uint32_t cpu_of(const struct cpu_sched *cpu_sched) {
    return (uint32_t)(cpu_sched - cpu_sched->schedule->cpus);
}

static bool is_off_cpu(const struct task *task) {
    return task->schedule.phase == PHASE_RUNNABLE || task->schedule.phase == PHASE_BLOCKED;
}

/* A task that has not been seen has been in its present phase for as long as anybody has looked. */
static struct task *meet(struct cpu_sched *cpu_sched, uint32_t tid, int64_t time_ns, enum task_phase phase) {
    struct task *task = task_table_get(cpu_sched->schedule->tasks, tid, time_ns);
    if (task && (task->schedule.phase == PHASE_UNSEEN || task->schedule.phase == PHASE_DEAD)) {
        int64_t since_ns = task->schedule.phase == PHASE_DEAD ? time_ns : task->info.start_ns;
        task->schedule = (struct task_sched_state){.phase = phase, .cpu = cpu_of(cpu_sched), .left_ns = since_ns};
    }
    return task;
}

static void bring_to(struct cpu_sched *cpu_sched, struct task *task, int64_t time_ns) {
    if (task->schedule.cpu != cpu_of(cpu_sched) && is_off_cpu(task))
        emit(&cpu_sched->schedule->cpus[task->schedule.cpu],
             &(struct record){.type = RECORD_LEFT, .time_ns = time_ns, .task = &task->info});
}

static void set_running(struct cpu_sched *cpu_sched, struct task *task, int64_t time_ns) {
    if (cpu_sched->core->running_tid)
        cpu_sched->activity.activity.busy_ns += MAX(time_ns - cpu_sched->busy_since_ns, 0);
    cpu_sched->busy_since_ns = MAX(time_ns, cpu_sched->busy_since_ns);
    cpu_sched->core->busy_ns = core_busy_ns(cpu_sched->core, time_ns);
    cpu_sched->core->switched_ns = time_ns;
    cpu_sched->core->running_tid = task ? task->info.tid : 0;
    cpu_sched->written_id = task ? task->info.entry.id : 0;
    if (task) {
        task_dequeue(task);
        task->schedule.phase = PHASE_RUNNING;
        task->schedule.cpu = cpu_of(cpu_sched);
        task->schedule.left_ns = task->schedule.woken_ns = 0;
        task->schedule.waker = (struct waker){0};
        task->schedule.waker_tid = 0;
    }
}

static void leave_core(struct cpu_sched *cpu_sched, struct task *task, enum task_state state, int64_t time_ns) {
    struct task_sched_state *schedule = &task->schedule;
    schedule->cpu = cpu_of(cpu_sched);
    schedule->left_ns = schedule->woken_ns = time_ns;
    schedule->phase = state == STATE_DEAD ? PHASE_DEAD : PHASE_BLOCKED;
    task_dequeue(task);
    if (task_state_is_runnable(state)) {
        schedule->waker = (struct waker){0};
        schedule->waker_tid = 0;
        enqueue(cpu_sched, task);
    } else if (state == STATE_DEAD) {
        task_table_exit(cpu_sched->schedule->tasks, task, time_ns);
    }
}

void sched_tracker_switch(struct sched_tracker *schedule, uint32_t cpu, int64_t time_ns, struct switch_event event) {
    struct cpu_sched *cpu_sched = &schedule->cpus[cpu];
    uint32_t previous_tid = event.previous_tid == TASK_HIDDEN ? cpu_sched->core->running_tid : event.previous_tid;
    struct task *previous = task_table_get(schedule->tasks, previous_tid, time_ns);
    struct task *next = meet(cpu_sched, event.next_tid, time_ns, PHASE_RUNNABLE);
    if (cpu_sched->written_id != (previous ? previous->info.entry.id : 0))
        emit_running(cpu_sched, previous, time_ns);

    struct record record;
    begin_record(&record, RECORD_SWITCH, time_ns, NULL);
    record.context_switch.history = (struct offcpu_times){0};
    record.context_switch.state = previous ? event.state : STATE_RUNNABLE;
    record.context_switch.voluntary = previous && event.voluntary;
    record.context_switch.next = info_of(next);
    if (next && is_off_cpu(next)) {
        bring_to(cpu_sched, next, time_ns);
        /* A wake-up from another core can come before the switch that it undoes. Then the task never blocked. */
        if (next->schedule.waker.kind != WAKER_NONE)
            next->schedule.phase = PHASE_RUNNABLE;
        record.context_switch.history = history_of(schedule, next, time_ns);
    }
    emit(cpu_sched, &record);

    if (previous) {
        leave_core(cpu_sched, previous, event.state, time_ns);
        cpu_sched->activity.activity.switches += event.state != STATE_UNSEEN;
        cpu_sched->busy_since_ns =
            event.state == STATE_UNSEEN ? MAX(time_ns, cpu_sched->busy_since_ns) : cpu_sched->busy_since_ns;
    }
    set_running(cpu_sched, next, time_ns);
}

void sched_tracker_place(struct sched_tracker *schedule, int64_t time_ns, uint32_t tid, uint32_t cpu) {
    if (cpu < schedule->cpu_sched_count)
        meet(&schedule->cpus[cpu], tid, time_ns, PHASE_BLOCKED);
}

/* The creator's shard says that the thread has left, so that it is missed if its own core is not recorded. */
static void start_elsewhere(struct cpu_sched *creators, struct task *task, int64_t time_ns) {
    struct cpu_sched *own = &creators->schedule->cpus[task->schedule.cpu];
    emit(creators, &(struct record){.type = RECORD_LEFT, .time_ns = time_ns, .task = &task->info});
    emit_off_cpu(own, task, time_ns);
}

void sched_tracker_wake(struct sched_tracker *schedule, int64_t time_ns, uint32_t tid, struct waker waker,
                        uint32_t waker_tid, bool is_new) {
    struct task *task = meet(&schedule->cpus[waker.cpu], tid, time_ns, PHASE_BLOCKED);
    if (!task)
        return;
    struct cpu_sched *cpu_sched = &schedule->cpus[is_new ? waker.cpu : task->schedule.cpu];
    struct record record;
    begin_record(&record, RECORD_WAKEUP, time_ns, &task->info);
    record.wakeup = waker;
    record.wakeup.task = info_of(task_table_get(schedule->tasks, waker_tid, time_ns));
    emit(cpu_sched, &record);
    cpu_sched->activity.activity.wakeups++;
    if (task->schedule.phase == PHASE_RUNNABLE)
        return;
    task->schedule.waker = waker;
    task->schedule.waker_tid = waker_tid;
    if (task->schedule.phase != PHASE_BLOCKED)
        return;
    task->schedule.woken_ns = time_ns;
    task->schedule.left_ns = is_new ? time_ns : task->schedule.left_ns;
    enqueue(&schedule->cpus[task->schedule.cpu], task);
    if (is_new && task->schedule.cpu != waker.cpu)
        start_elsewhere(cpu_sched, task, time_ns);
}

void sched_tracker_migrate(struct sched_tracker *schedule, int64_t time_ns, uint32_t tid, uint32_t to_cpu) {
    if (to_cpu >= schedule->cpu_sched_count)
        return;
    struct cpu_sched *cpu_sched = &schedule->cpus[to_cpu];
    bool origin_known = task_table_find(schedule->tasks, tid) && task_table_find(schedule->tasks, tid)->schedule.phase;
    struct task *task = meet(cpu_sched, tid, time_ns, PHASE_RUNNABLE);
    if (!task)
        return;
    bring_to(cpu_sched, task, time_ns);
    emit(cpu_sched, &(struct record){.type = RECORD_MIGRATE,
                                     .time_ns = time_ns,
                                     .task = &task->info,
                                     .migrate.from_cpu = origin_known ? task->schedule.cpu : to_cpu});
    cpu_sched->activity.activity.migrations++;
    if (is_off_cpu(task))
        emit_off_cpu(cpu_sched, task, time_ns);
    task->schedule.cpu = to_cpu;
    if (task->schedule.phase == PHASE_RUNNABLE)
        enqueue(cpu_sched, task);
}

void sched_tracker_resume(struct sched_tracker *schedule, uint32_t cpu, int64_t time_ns, uint32_t tid) {
    struct cpu_sched *cpu_sched = &schedule->cpus[cpu];
    struct task *task = task_table_get(schedule->tasks, tid, time_ns);
    time_ns = cpu_sched->observed_since_ns; /* the task has had the core since, or there would have been an event */
    emit_running(cpu_sched, task, time_ns);
    set_running(cpu_sched, task, time_ns);
}

void sched_tracker_lose(struct sched_tracker *schedule, uint32_t cpu, uint64_t count, int64_t start_ns,
                        int64_t end_ns) {
    struct cpu_sched *cpu_sched = &schedule->cpus[cpu];
    if (cpu_sched->ring)
        ring_writer_add_loss(cpu_sched->ring, LOST_IN_KERNEL, count, start_ns, end_ns);
    emit_running(cpu_sched, NULL, start_ns);
    set_running(cpu_sched, NULL, start_ns);
    cpu_sched->observed_since_ns = end_ns;
    while (cpu_sched->runnable.head) {
        struct task *task = cpu_sched->runnable.head->data;
        emit(cpu_sched, &(struct record){.type = RECORD_LEFT, .time_ns = start_ns, .task = &task->info});
        task_dequeue(task);
    }
}

void sched_tracker_summarize(struct sched_tracker *schedule, int64_t start_ns, int64_t end_ns) {
    for (struct cpu_sched *cpu_sched = schedule->cpus; cpu_sched < schedule->cpus + schedule->cpu_sched_count;
         cpu_sched++) {
        if (!cpu_sched->ring)
            continue;
        if (cpu_sched->core->running_tid)
            cpu_sched->activity.activity.busy_ns += MAX(end_ns - MAX(cpu_sched->busy_since_ns, start_ns), 0);
        cpu_sched->busy_since_ns = MAX(end_ns, cpu_sched->busy_since_ns);
        cpu_sched->activity.type = RECORD_ACTIVITY;
        cpu_sched->activity.time_ns = end_ns;
        cpu_sched->activity.duration_ns = end_ns - start_ns;
        cpu_sched->activity.activity.busy_ns = MIN(cpu_sched->activity.activity.busy_ns, end_ns - start_ns);
        ring_writer_add(cpu_sched->core->rings[RING_SUMMARY], &cpu_sched->activity);
        cpu_sched->activity = (struct record){0};
    }
}

static void on_task_change(void *context, struct task *task, enum task_change change, int64_t time_ns) {
    struct sched_tracker *schedule = context;
    const struct task *host = change == TASK_FORKED ? task_table_find(schedule->tasks, task->creator_tid) : task;
    if (!host || host->schedule.phase == PHASE_UNSEEN)
        return;
    struct cpu_sched *cpu_sched = &schedule->cpus[host->schedule.cpu];
    if (cpu_sched->core && cpu_sched->core->running_tid == task->info.tid &&
        cpu_sched->written_id != task->info.entry.id)
        emit_running(cpu_sched, task, time_ns);
    static const enum life_kind kinds[] = {
        [TASK_FORKED] = LIFE_FORK, [TASK_EXECUTED] = LIFE_EXEC, [TASK_EXITED] = LIFE_EXIT};
    if (change != TASK_ALTERED)
        emit(cpu_sched, &(struct record){
                            .type = RECORD_LIFE, .time_ns = time_ns, .task = &task->info, .life.kind = kinds[change]});
}

struct sched_tracker *sched_tracker_new(struct task_table *tasks, struct cpu_state *cores, unsigned core_count,
                                        int64_t now_ns) {
    struct sched_tracker *schedule = g_new(struct sched_tracker, 1);
    schedule->tasks = tasks;
    schedule->cpu_sched_count = cores[core_count - 1].cpu + 1;
    schedule->cpus = g_new(struct cpu_sched, schedule->cpu_sched_count);
    for (uint32_t cpu = 0; cpu < schedule->cpu_sched_count; cpu++)
        schedule->cpus[cpu] = (struct cpu_sched){.schedule = schedule, .observed_since_ns = now_ns};
    for (struct cpu_state *core = cores; core < cores + core_count; core++) {
        struct cpu_sched *cpu_sched = &schedule->cpus[core->cpu];
        cpu_sched->core = core;
        cpu_sched->ring = core->rings[RING_SCHED];
        if (cpu_sched->ring)
            ring_writer_set_opener(cpu_sched->ring, open_block, cpu_sched);
    }
    task_table_observe(schedule->tasks, on_task_change, schedule);
    return schedule;
}

void sched_tracker_free(struct sched_tracker *schedule) {
    if (!schedule)
        return;
    task_table_observe(schedule->tasks, NULL, NULL);
    g_free(schedule->cpus);
    g_free(schedule);
}
