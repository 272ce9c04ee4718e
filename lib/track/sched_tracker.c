#include "track/sched_tracker.h"

struct lane {
    struct schedule *schedule;
    struct core *core; /* NULL for a CPU that is off line */
    struct ring_writer *ring;
    uint64_t written_id;       /* the entry of the task that the ring has as running; 0 for idle */
    int64_t observed_since_ns; /* nothing is claimed of the time before this */
    int64_t busy_since_ns;
    GQueue runnable;
    struct record activity;
};

struct schedule {
    struct task_table *tasks;
    struct lane *lanes; /* by CPU id */
    uint32_t lane_count;
};

/* A ring may open a block at any record, and asks then how things stand. So records go out before the state changes. */
static void emit(struct lane *lane, const struct record *record) {
    if (lane->ring)
        ring_writer_add(lane->ring, record);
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

static struct history history_of(const struct schedule *schedule, const struct task *task, int64_t time_ns) {
    const struct task_schedule *state = &task->schedule;
    int64_t floor_ns = MIN(schedule->lanes[state->cpu].observed_since_ns, time_ns);
    int64_t left_ns = CLAMP(state->left_ns, floor_ns, time_ns);
    int64_t woken_ns = state->phase == PHASE_BLOCKED ? time_ns : CLAMP(state->woken_ns, left_ns, time_ns);
    struct history history = {woken_ns - left_ns, time_ns - woken_ns, state->waker};
    if (state->waker_tid)
        history.waker.task = info_of(task_table_find(schedule->tasks, state->waker_tid));
    return history;
}

static void emit_off_cpu(struct lane *lane, const struct task *task, int64_t time_ns) {
    emit(lane, &(struct record){
                   .type = RECORD_OFF_CPU,
                   .time_ns = time_ns,
                   .task = &task->info,
                   .off_cpu = {task->schedule.phase == PHASE_RUNNABLE, history_of(lane->schedule, task, time_ns)}});
}

static void emit_running(struct lane *lane, const struct task *task, int64_t time_ns) {
    emit(lane, &(struct record){.type = RECORD_RUNNING, .time_ns = time_ns, .task = info_of(task)});
    lane->written_id = task ? task->info.entry.id : 0;
}

static void open_block(void *context, int64_t time_ns) {
    struct lane *lane = context;
    emit_running(lane, task_table_find(lane->schedule->tasks, lane->core->running_tid), time_ns);
    for (const GList *link = lane->runnable.head; link; link = link->next)
        emit_off_cpu(lane, link->data, time_ns);
}

static void enqueue(struct lane *lane, struct task *task) {
    task_dequeue(task);
    task->schedule.phase = PHASE_RUNNABLE;
    task->schedule.link = (GList){.data = task};
    g_queue_push_tail_link(task->schedule.queue = &lane->runnable, &task->schedule.link);
}

static uint32_t cpu_of(const struct lane *lane) {
    return (uint32_t)(lane - lane->schedule->lanes);
}

static bool is_off_cpu(const struct task *task) {
    return task->schedule.phase == PHASE_RUNNABLE || task->schedule.phase == PHASE_BLOCKED;
}

/* A task that has not been seen has been in its present phase for as long as anybody has looked. */
static struct task *meet(struct lane *lane, uint32_t tid, int64_t time_ns, enum task_phase phase) {
    struct task *task = task_table_get(lane->schedule->tasks, tid, time_ns);
    if (task && (task->schedule.phase == PHASE_UNSEEN || task->schedule.phase == PHASE_DEAD)) {
        int64_t since_ns = task->schedule.phase == PHASE_DEAD ? time_ns : task->info.start_ns;
        task->schedule = (struct task_schedule){.phase = phase, .cpu = cpu_of(lane), .left_ns = since_ns};
    }
    return task;
}

static void bring_to(struct lane *lane, struct task *task, int64_t time_ns) {
    if (task->schedule.cpu != cpu_of(lane) && is_off_cpu(task))
        emit(&lane->schedule->lanes[task->schedule.cpu],
             &(struct record){.type = RECORD_LEFT, .time_ns = time_ns, .task = &task->info});
}

static void set_running(struct lane *lane, struct task *task, int64_t time_ns) {
    if (lane->core->running_tid)
        lane->activity.activity.busy_ns += MAX(time_ns - lane->busy_since_ns, 0);
    lane->busy_since_ns = MAX(time_ns, lane->busy_since_ns);
    lane->core->busy_ns = core_busy_ns(lane->core, time_ns);
    lane->core->switched_ns = time_ns;
    lane->core->running_tid = task ? task->info.tid : 0;
    lane->written_id = task ? task->info.entry.id : 0;
    if (task) {
        task_dequeue(task);
        task->schedule.phase = PHASE_RUNNING;
        task->schedule.cpu = cpu_of(lane);
        task->schedule.left_ns = task->schedule.woken_ns = 0;
        task->schedule.waker = (struct waker){0};
        task->schedule.waker_tid = 0;
    }
}

static void leave_core(struct lane *lane, struct task *task, enum task_state state, int64_t time_ns) {
    struct task_schedule *schedule = &task->schedule;
    schedule->cpu = cpu_of(lane);
    schedule->left_ns = schedule->woken_ns = time_ns;
    schedule->phase = state == STATE_DEAD ? PHASE_DEAD : PHASE_BLOCKED;
    task_dequeue(task);
    if (task_state_is_runnable(state)) {
        schedule->waker = (struct waker){0};
        schedule->waker_tid = 0;
        enqueue(lane, task);
    } else if (state == STATE_DEAD) {
        task_table_exit(lane->schedule->tasks, task, time_ns);
    }
}

void schedule_switch(struct schedule *schedule, uint32_t cpu, int64_t time_ns, struct switch_event event) {
    struct lane *lane = &schedule->lanes[cpu];
    uint32_t previous_tid = event.previous_tid == TASK_HIDDEN ? lane->core->running_tid : event.previous_tid;
    struct task *previous = task_table_get(schedule->tasks, previous_tid, time_ns);
    struct task *next = meet(lane, event.next_tid, time_ns, PHASE_RUNNABLE);
    if (lane->written_id != (previous ? previous->info.entry.id : 0))
        emit_running(lane, previous, time_ns);

    struct record record;
    begin_record(&record, RECORD_SWITCH, time_ns, NULL);
    record.context_switch.history = (struct history){0};
    record.context_switch.state = previous ? event.state : STATE_RUNNABLE;
    record.context_switch.voluntary = previous && event.voluntary;
    record.context_switch.next = info_of(next);
    if (next && is_off_cpu(next)) {
        bring_to(lane, next, time_ns);
        /* A wake-up from another core can come before the switch that it undoes. Then the task never blocked. */
        if (next->schedule.waker.kind != WAKER_NONE)
            next->schedule.phase = PHASE_RUNNABLE;
        record.context_switch.history = history_of(schedule, next, time_ns);
    }
    emit(lane, &record);

    if (previous) {
        leave_core(lane, previous, event.state, time_ns);
        lane->activity.activity.switches += event.state != STATE_UNSEEN;
        lane->busy_since_ns = event.state == STATE_UNSEEN ? MAX(time_ns, lane->busy_since_ns) : lane->busy_since_ns;
    }
    set_running(lane, next, time_ns);
}

void schedule_place(struct schedule *schedule, int64_t time_ns, uint32_t tid, uint32_t cpu) {
    if (cpu < schedule->lane_count)
        meet(&schedule->lanes[cpu], tid, time_ns, PHASE_BLOCKED);
}

/* The creator's shard says that the thread has left, so that it is missed if its own core is not recorded. */
static void start_elsewhere(struct lane *creators, struct task *task, int64_t time_ns) {
    struct lane *own = &creators->schedule->lanes[task->schedule.cpu];
    emit(creators, &(struct record){.type = RECORD_LEFT, .time_ns = time_ns, .task = &task->info});
    emit_off_cpu(own, task, time_ns);
}

void schedule_wake(struct schedule *schedule, int64_t time_ns, uint32_t tid, struct waker waker, uint32_t waker_tid,
                   bool is_new) {
    struct task *task = meet(&schedule->lanes[waker.cpu], tid, time_ns, PHASE_BLOCKED);
    if (!task)
        return;
    struct lane *lane = &schedule->lanes[is_new ? waker.cpu : task->schedule.cpu];
    struct record record;
    begin_record(&record, RECORD_WAKEUP, time_ns, &task->info);
    record.wakeup = waker;
    record.wakeup.task = info_of(task_table_get(schedule->tasks, waker_tid, time_ns));
    emit(lane, &record);
    lane->activity.activity.wakeups++;
    if (task->schedule.phase == PHASE_RUNNABLE)
        return;
    task->schedule.waker = waker;
    task->schedule.waker_tid = waker_tid;
    if (task->schedule.phase != PHASE_BLOCKED)
        return;
    task->schedule.woken_ns = time_ns;
    task->schedule.left_ns = is_new ? time_ns : task->schedule.left_ns;
    enqueue(&schedule->lanes[task->schedule.cpu], task);
    if (is_new && task->schedule.cpu != waker.cpu)
        start_elsewhere(lane, task, time_ns);
}

void schedule_migrate(struct schedule *schedule, int64_t time_ns, uint32_t tid, uint32_t to_cpu) {
    if (to_cpu >= schedule->lane_count)
        return;
    struct lane *lane = &schedule->lanes[to_cpu];
    bool origin_known = task_table_find(schedule->tasks, tid) && task_table_find(schedule->tasks, tid)->schedule.phase;
    struct task *task = meet(lane, tid, time_ns, PHASE_RUNNABLE);
    if (!task)
        return;
    bring_to(lane, task, time_ns);
    emit(lane, &(struct record){.type = RECORD_MIGRATE,
                                .time_ns = time_ns,
                                .task = &task->info,
                                .migrate.from_cpu = origin_known ? task->schedule.cpu : to_cpu});
    lane->activity.activity.migrations++;
    if (is_off_cpu(task))
        emit_off_cpu(lane, task, time_ns);
    task->schedule.cpu = to_cpu;
    if (task->schedule.phase == PHASE_RUNNABLE)
        enqueue(lane, task);
}

void schedule_resume(struct schedule *schedule, uint32_t cpu, int64_t time_ns, uint32_t tid) {
    struct lane *lane = &schedule->lanes[cpu];
    struct task *task = task_table_get(schedule->tasks, tid, time_ns);
    time_ns = lane->observed_since_ns; /* the task has had the core since, or there would have been an event */
    emit_running(lane, task, time_ns);
    set_running(lane, task, time_ns);
}

void schedule_lose(struct schedule *schedule, uint32_t cpu, uint64_t count, int64_t start_ns, int64_t end_ns) {
    struct lane *lane = &schedule->lanes[cpu];
    if (lane->ring)
        ring_writer_add_loss(lane->ring, LOST_IN_KERNEL, count, start_ns, end_ns);
    emit_running(lane, NULL, start_ns);
    set_running(lane, NULL, start_ns);
    lane->observed_since_ns = end_ns;
    while (lane->runnable.head) {
        struct task *task = lane->runnable.head->data;
        emit(lane, &(struct record){.type = RECORD_LEFT, .time_ns = start_ns, .task = &task->info});
        task_dequeue(task);
    }
}

void schedule_summarize(struct schedule *schedule, int64_t start_ns, int64_t end_ns) {
    for (struct lane *lane = schedule->lanes; lane < schedule->lanes + schedule->lane_count; lane++) {
        if (!lane->ring)
            continue;
        if (lane->core->running_tid)
            lane->activity.activity.busy_ns += MAX(end_ns - MAX(lane->busy_since_ns, start_ns), 0);
        lane->busy_since_ns = MAX(end_ns, lane->busy_since_ns);
        lane->activity.type = RECORD_ACTIVITY;
        lane->activity.time_ns = end_ns;
        lane->activity.duration_ns = end_ns - start_ns;
        lane->activity.activity.busy_ns = MIN(lane->activity.activity.busy_ns, end_ns - start_ns);
        ring_writer_add(lane->core->rings[RING_SUMMARY], &lane->activity);
        lane->activity = (struct record){0};
    }
}

static void on_task_change(void *context, struct task *task, enum task_change change, int64_t time_ns) {
    struct schedule *schedule = context;
    const struct task *host = change == TASK_FORKED ? task_table_find(schedule->tasks, task->creator_tid) : task;
    if (!host || host->schedule.phase == PHASE_UNSEEN)
        return;
    struct lane *lane = &schedule->lanes[host->schedule.cpu];
    if (lane->core && lane->core->running_tid == task->info.tid && lane->written_id != task->info.entry.id)
        emit_running(lane, task, time_ns);
    static const enum life_kind kinds[] = {
        [TASK_FORKED] = LIFE_FORK, [TASK_EXECUTED] = LIFE_EXEC, [TASK_EXITED] = LIFE_EXIT};
    if (change != TASK_ALTERED)
        emit(lane, &(struct record){
                       .type = RECORD_LIFE, .time_ns = time_ns, .task = &task->info, .life.kind = kinds[change]});
}

struct schedule *schedule_new(struct task_table *tasks, struct core *cores, unsigned core_count, int64_t now_ns) {
    struct schedule *schedule = g_new(struct schedule, 1);
    schedule->tasks = tasks;
    schedule->lane_count = cores[core_count - 1].cpu + 1;
    schedule->lanes = g_new(struct lane, schedule->lane_count);
    for (uint32_t cpu = 0; cpu < schedule->lane_count; cpu++)
        schedule->lanes[cpu] = (struct lane){.schedule = schedule, .observed_since_ns = now_ns};
    for (struct core *core = cores; core < cores + core_count; core++) {
        struct lane *lane = &schedule->lanes[core->cpu];
        lane->core = core;
        lane->ring = core->rings[RING_SCHED];
        if (lane->ring)
            ring_writer_set_opener(lane->ring, open_block, lane);
    }
    task_table_observe(schedule->tasks, on_task_change, schedule);
    return schedule;
}

void schedule_free(struct schedule *schedule) {
    if (!schedule)
        return;
    task_table_observe(schedule->tasks, NULL, NULL);
    g_free(schedule->lanes);
    g_free(schedule);
}
