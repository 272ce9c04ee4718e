#include "track/sched_tracker.h"
#include "writer/ring_writer.h"

struct cpu_sched {
    struct sched_tracker *tracker;
    struct cpu_state *state; /* NULL for a CPU that is off line */
    struct ring_writer *ring;
    uint64_t written_id;       /* the entry id of the running task, as last written; 0 for idle */
    int64_t observed_since_ns; /* off-CPU times are clamped to start no earlier */
    int64_t busy_since_ns;
    int64_t totals_busy_ns; /* may exceed the interval, since tasks bring their time from other CPUs */
    GQueue runnable;
    struct record activity;
};

struct sched_tracker {
    struct task_table *tasks;
    struct task *const *recent; /* its cache */
    struct cpu_sched *cpus;     /* by CPU id */
    uint32_t cpu_count;
    bool is_totals_only, counts_events;
    int64_t mode_ns, reported_ns; /* when that last changed; how far it has been recorded as a loss */
};

/* Any record may start a block, whose checkpoint writes the current state. So emit before changing the state. */
static void emit(struct cpu_sched *cpu_sched, const struct record *record) {
    if (cpu_sched->ring)
        ring_writer_add(cpu_sched->ring, record);
}

/* These two save a call for most events. */
static inline struct task *find(const struct sched_tracker *tracker, uint32_t tid) {
    struct task *task = tracker->recent[tid % RECENT_TASKS];
    return G_LIKELY(task && task->info.tid == tid) ? task : tid ? task_table_find(tracker->tasks, tid) : NULL;
}

static inline struct task *get(const struct sched_tracker *tracker, uint32_t tid, int64_t time_ns) {
    struct task *task = tracker->recent[tid % RECENT_TASKS];
    return G_LIKELY(task && task->info.tid == tid) ? task : tid ? task_table_get(tracker->tasks, tid, time_ns) : NULL;
}

static const struct task_info *info_of(const struct task *task) {
    return task ? &task->info : NULL;
}

static inline struct offcpu_times offcpu_times_of(const struct sched_tracker *tracker, const struct task *task,
                                                  int64_t time_ns) {
    const struct task_sched_state *state = &task->sched;
    int64_t floor_ns = MIN(tracker->cpus[state->cpu].observed_since_ns, time_ns);
    int64_t left_ns = CLAMP(state->left_ns, floor_ns, time_ns);
    int64_t woken_ns = state->phase == PHASE_BLOCKED ? time_ns : CLAMP(state->woken_ns, left_ns, time_ns);
    struct offcpu_times times = {woken_ns - left_ns, time_ns - woken_ns, state->waker};
    if (state->waker_tid)
        times.waker.task = info_of(find(tracker, state->waker_tid));
    return times;
}

static inline struct coded_waker code_waker(struct ring_writer *ring, struct waker waker) {
    return (struct coded_waker){waker.kind, waker.number, waker.cpu, ring_writer_task_handle(ring, waker.task)};
}

/* As emit, for the frequent records. The caller sets the other fields of the type, unless the result is NULL. */
static inline struct queued_record *emit_inline(struct cpu_sched *cpu_sched, enum record_type type,
                                                const struct task *task, int64_t time_ns) {
    if (!cpu_sched->ring)
        return NULL;
    struct queued_record *queued = ring_writer_append(cpu_sched->ring, type, time_ns);
    queued->entry = ring_writer_task_handle(cpu_sched->ring, info_of(task));
    queued->offcpu.waker.task = 0;
    return queued;
}

static inline void code_offcpu_times(struct ring_writer *ring, struct offcpu_times times,
                                     struct queued_record *queued) {
    queued->offcpu = (struct coded_offcpu_times){times.blocked_ns, times.waiting_ns, code_waker(ring, times.waker)};
}

static void emit_off_cpu(struct cpu_sched *cpu_sched, const struct task *task, int64_t time_ns) {
    struct queued_record *queued = emit_inline(cpu_sched, RECORD_OFF_CPU, task, time_ns);
    if (!queued)
        return;
    queued->flag = task->sched.phase == PHASE_RUNNABLE;
    code_offcpu_times(cpu_sched->ring, offcpu_times_of(cpu_sched->tracker, task, time_ns), queued);
}

static void emit_running(struct cpu_sched *cpu_sched, const struct task *task, int64_t time_ns) {
    emit(cpu_sched, &(struct record){.type = RECORD_RUNNING, .time_ns = time_ns, .task = info_of(task)});
    cpu_sched->written_id = task ? task->info.entry.id : 0;
}

static void write_checkpoint(void *context, int64_t time_ns) {
    struct cpu_sched *cpu_sched = context;
    emit_running(cpu_sched, task_table_find(cpu_sched->tracker->tasks, cpu_sched->state->running_tid), time_ns);
    for (const GList *link = cpu_sched->runnable.head; link; link = link->next)
        emit_off_cpu(cpu_sched, link->data, time_ns);
}

static inline void enqueue(struct cpu_sched *cpu_sched, struct task *task) {
    task_dequeue(task);
    task->sched.phase = PHASE_RUNNABLE;
    task->sched.link = (GList){.data = task};
    g_queue_push_tail_link(task->sched.queue = &cpu_sched->runnable, &task->sched.link);
}

static uint32_t cpu_of(const struct cpu_sched *cpu_sched) {
    return (uint32_t)(cpu_sched - cpu_sched->tracker->cpus);
}

static bool is_off_cpu(const struct task *task) {
    return task->sched.phase == PHASE_RUNNABLE || task->sched.phase == PHASE_BLOCKED;
}

/* Gets a task. One that is seen for the first time is taken to have been in `phase` since it started. */
static inline struct task *get_task(struct cpu_sched *cpu_sched, uint32_t tid, int64_t time_ns, enum task_phase phase) {
    struct task *task = get(cpu_sched->tracker, tid, time_ns);
    if (task && (task->sched.phase == PHASE_UNSEEN || task->sched.phase == PHASE_DEAD)) {
        int64_t since_ns = task->sched.phase == PHASE_DEAD ? time_ns : task->info.start_ns;
        task->sched = (struct task_sched_state){.phase = phase, .cpu = cpu_of(cpu_sched), .left_ns = since_ns};
    }
    return task;
}

static void emit_left(struct cpu_sched *cpu_sched, const struct task *task, int64_t time_ns) {
    emit_inline(cpu_sched, RECORD_LEFT, task, time_ns);
}

static void leave_previous_cpu(struct cpu_sched *cpu_sched, struct task *task, int64_t time_ns) {
    if (task->sched.cpu != cpu_of(cpu_sched) && is_off_cpu(task))
        emit_left(&cpu_sched->tracker->cpus[task->sched.cpu], task, time_ns);
}

static inline void set_running(struct cpu_sched *cpu_sched, struct task *task, int64_t time_ns) {
    if (cpu_sched->state->running_tid)
        cpu_sched->activity.activity.busy_ns += MAX(time_ns - cpu_sched->busy_since_ns, 0);
    cpu_sched->busy_since_ns = MAX(time_ns, cpu_sched->busy_since_ns);
    cpu_sched->state->busy_ns = cpu_state_busy_ns(cpu_sched->state, time_ns);
    cpu_sched->state->switched_ns = time_ns;
    cpu_sched->state->running_tid = task ? task->info.tid : 0;
    cpu_sched->written_id = task ? task->info.entry.id : 0;
    if (task) {
        task_dequeue(task);
        task->sched.phase = PHASE_RUNNING;
        task->sched.cpu = cpu_of(cpu_sched);
        task->sched.left_ns = task->sched.woken_ns = 0;
        task->sched.waker = (struct waker){0};
        task->sched.waker_tid = 0;
    }
}

static void switch_out(struct cpu_sched *cpu_sched, struct task *task, enum task_state state, int64_t time_ns) {
    struct task_sched_state *sched = &task->sched;
    sched->cpu = cpu_of(cpu_sched);
    sched->left_ns = sched->woken_ns = time_ns;
    sched->phase = state == STATE_DEAD ? PHASE_DEAD : PHASE_BLOCKED;
    task_dequeue(task);
    if (task_state_is_runnable(state)) {
        sched->waker = (struct waker){0};
        sched->waker_tid = 0;
        enqueue(cpu_sched, task);
    } else if (state == STATE_DEAD) {
        task_table_exit(cpu_sched->tracker->tasks, task, time_ns);
    }
}

void sched_tracker_switch(struct sched_tracker *tracker, uint32_t cpu, int64_t time_ns, struct switch_event event) {
    struct cpu_sched *cpu_sched = &tracker->cpus[cpu];
    uint32_t previous_tid = event.previous_tid == TASK_HIDDEN ? cpu_sched->state->running_tid : event.previous_tid;
    struct task *previous = get(tracker, previous_tid, time_ns);
    struct task *next = get_task(cpu_sched, event.next_tid, time_ns, PHASE_RUNNABLE);
    if (cpu_sched->written_id != (previous ? previous->info.entry.id : 0))
        emit_running(cpu_sched, previous, time_ns);

    struct offcpu_times offcpu = {0};
    if (next && is_off_cpu(next)) {
        leave_previous_cpu(cpu_sched, next, time_ns);
        /* A wake-up from another CPU can precede the task's switch out. Then the task never blocked. */
        if (next->sched.waker.kind != WAKER_NONE)
            next->sched.phase = PHASE_RUNNABLE;
        offcpu = offcpu_times_of(tracker, next, time_ns);
    }
    struct queued_record *queued = emit_inline(cpu_sched, RECORD_SWITCH, next, time_ns);
    if (queued) {
        queued->flag = previous && event.voluntary;
        queued->detail = previous ? event.state : STATE_RUNNABLE;
        code_offcpu_times(cpu_sched->ring, offcpu, queued);
    }

    if (previous) {
        switch_out(cpu_sched, previous, event.state, time_ns);
        cpu_sched->activity.activity.switches += event.state != STATE_UNSEEN;
        if (G_UNLIKELY(tracker->counts_events) && event.state != STATE_UNSEEN)
            ++*(event.voluntary ? &previous->counted.totals.voluntary : &previous->counted.totals.involuntary);
        if (event.state == STATE_UNSEEN)
            cpu_sched->state->switched_ns = cpu_sched->busy_since_ns = MAX(time_ns, cpu_sched->busy_since_ns);
    }
    set_running(cpu_sched, next, time_ns);
}

void sched_tracker_place(struct sched_tracker *tracker, int64_t time_ns, uint32_t tid, uint32_t cpu) {
    if (cpu < tracker->cpu_count)
        get_task(&tracker->cpus[cpu], tid, time_ns, PHASE_BLOCKED);
}

void sched_tracker_wake(struct sched_tracker *tracker, int64_t time_ns, uint32_t tid, struct wake_event event,
                        bool is_new) {
    uint32_t waker_tid = event.tid;
    struct waker waker = {event.kind, event.number, event.cpu};
    struct task *task = get_task(&tracker->cpus[waker.cpu], tid, time_ns, PHASE_BLOCKED);
    if (!task)
        return;
    struct cpu_sched *cpu_sched = &tracker->cpus[is_new ? waker.cpu : task->sched.cpu];

    const struct task_info *waker_task = info_of(get(tracker, waker_tid, time_ns));
    struct queued_record *queued = emit_inline(cpu_sched, RECORD_WAKEUP, task, time_ns);
    if (queued)
        queued->offcpu.waker =
            code_waker(cpu_sched->ring, (struct waker){waker.kind, waker.number, waker.cpu, waker_task});
    cpu_sched->activity.activity.wakeups++;
    if (task->sched.phase == PHASE_RUNNABLE)
        return;
    task->sched.waker = waker;
    task->sched.waker_tid = waker_tid;
    if (task->sched.phase != PHASE_BLOCKED)
        return;
    task->sched.woken_ns = time_ns;
    task->sched.left_ns = is_new ? time_ns : task->sched.left_ns;
    enqueue(&tracker->cpus[task->sched.cpu], task);
    if (is_new && task->sched.cpu != waker.cpu) {
        /* The creator's shard says that the thread left, so that a query notices if its new CPU is not recorded. */
        emit_left(cpu_sched, task, time_ns);
        emit_off_cpu(&tracker->cpus[task->sched.cpu], task, time_ns);
    }
}

void sched_tracker_migrate(struct sched_tracker *tracker, int64_t time_ns, uint32_t tid, uint32_t to_cpu) {
    if (to_cpu >= tracker->cpu_count)
        return;
    struct cpu_sched *cpu_sched = &tracker->cpus[to_cpu];
    const struct task *known = find(tracker, tid);
    bool origin_known = known && known->sched.phase != PHASE_UNSEEN;
    struct task *task = get_task(cpu_sched, tid, time_ns, PHASE_RUNNABLE);
    if (!task)
        return;
    leave_previous_cpu(cpu_sched, task, time_ns);
    struct queued_record *queued = emit_inline(cpu_sched, RECORD_MIGRATE, task, time_ns);
    if (queued)
        queued->detail = origin_known ? task->sched.cpu : to_cpu;
    cpu_sched->activity.activity.migrations++;
    if (G_UNLIKELY(tracker->counts_events))
        task->counted.totals.migrations++;
    if (is_off_cpu(task))
        emit_off_cpu(cpu_sched, task, time_ns);
    task->sched.cpu = to_cpu;
    if (task->sched.phase == PHASE_RUNNABLE)
        enqueue(cpu_sched, task);
}

void sched_tracker_resume(struct sched_tracker *tracker, uint32_t cpu, int64_t time_ns, uint32_t tid) {
    struct cpu_sched *cpu_sched = &tracker->cpus[cpu];
    struct task *task = task_table_get(tracker->tasks, tid, time_ns);
    time_ns = MAX(cpu_sched->observed_since_ns, tracker->mode_ns); /* any later switch would have been an event */
    emit_running(cpu_sched, task, time_ns);
    set_running(cpu_sched, task, time_ns);
}

static void forget_running(struct cpu_sched *cpu_sched, int64_t time_ns) {
    emit_running(cpu_sched, NULL, time_ns);
    set_running(cpu_sched, NULL, time_ns);
    while (cpu_sched->runnable.head) {
        struct task *task = cpu_sched->runnable.head->data;
        emit_left(cpu_sched, task, time_ns);
        task_dequeue(task);
    }
}

void sched_tracker_lose(struct sched_tracker *tracker, uint32_t cpu, uint64_t count, int64_t start_ns, int64_t end_ns) {
    struct cpu_sched *cpu_sched = &tracker->cpus[cpu];
    if (cpu_sched->ring)
        ring_writer_add_loss(cpu_sched->ring, LOST_IN_KERNEL, count, start_ns, end_ns);
    forget_running(cpu_sched, start_ns);
    cpu_sched->observed_since_ns = end_ns;
}

void sched_tracker_count_events(struct sched_tracker *tracker, bool counts_events) {
    tracker->counts_events = counts_events;
}

void sched_tracker_begin_totals(struct sched_tracker *tracker, int64_t time_ns) {
    for (struct cpu_sched *cpu_sched = tracker->cpus; cpu_sched < tracker->cpus + tracker->cpu_count; cpu_sched++)
        if (cpu_sched->state)
            forget_running(cpu_sched, time_ns);
    tracker->is_totals_only = true;
    tracker->mode_ns = tracker->reported_ns = time_ns;
}

static void report_totals_only(struct sched_tracker *tracker, int64_t time_ns) {
    for (struct cpu_sched *cpu_sched = tracker->cpus; cpu_sched < tracker->cpus + tracker->cpu_count; cpu_sched++)
        if (cpu_sched->ring && time_ns > tracker->reported_ns)
            ring_writer_add_loss(cpu_sched->ring, LOST_OVER_BUDGET, 0, tracker->reported_ns, time_ns);
    tracker->reported_ns = time_ns;
}

void sched_tracker_end_totals(struct sched_tracker *tracker, int64_t time_ns) {
    report_totals_only(tracker, time_ns);
    tracker->is_totals_only = false;
    tracker->mode_ns = time_ns;
}

bool sched_tracker_is_totals_only(const struct sched_tracker *tracker) {
    return tracker->is_totals_only;
}

/* Between its totals, a task counts as blocked. Returns since when it has. */
static int64_t move_to_totals(struct cpu_sched *cpu_sched, struct task *task, int64_t time_ns) {
    int64_t since_ns = task->sched.phase == PHASE_BLOCKED  ? task->sched.left_ns
                       : task->sched.phase == PHASE_UNSEEN ? task->info.start_ns
                                                           : cpu_sched->tracker->mode_ns;
    leave_previous_cpu(cpu_sched, task, time_ns);
    task_dequeue(task);
    task->sched = (struct task_sched_state){PHASE_BLOCKED, cpu_of(cpu_sched), time_ns, time_ns};
    return MIN(MAX(since_ns, cpu_sched->observed_since_ns), time_ns);
}

void sched_tracker_add_totals(struct sched_tracker *tracker, struct task *task, uint32_t cpu, int64_t time_ns,
                              struct task_totals totals, bool is_exiting) {
    if (cpu >= tracker->cpu_count)
        return;
    struct cpu_sched *cpu_sched = &tracker->cpus[cpu];
    bool moves = tracker->is_totals_only && task->sched.phase != PHASE_DEAD;
    int64_t since_ns = moves ? move_to_totals(cpu_sched, task, time_ns) : time_ns;
    emit(cpu_sched, &(struct record){RECORD_TOTALS, time_ns, time_ns - since_ns, &task->info, .totals = totals});
    cpu_sched->activity.activity.switches += totals.voluntary + totals.involuntary;
    cpu_sched->activity.activity.wakeups += totals.voluntary;
    cpu_sched->activity.activity.migrations += totals.migrations;
    cpu_sched->totals_busy_ns += totals.running_ns;
    if (!moves || !is_exiting)
        return;
    emit_left(cpu_sched, task, time_ns);
    task->sched.phase = PHASE_DEAD;
    task_table_exit(tracker->tasks, task, time_ns);
}

uint64_t sched_tracker_summarize(struct sched_tracker *tracker, int64_t start_ns, int64_t end_ns) {
    uint64_t switches = 0;
    if (tracker->is_totals_only)
        report_totals_only(tracker, end_ns);
    for (struct cpu_sched *cpu_sched = tracker->cpus; cpu_sched < tracker->cpus + tracker->cpu_count; cpu_sched++) {
        if (!cpu_sched->ring)
            continue;
        if (cpu_sched->state->running_tid)
            cpu_sched->activity.activity.busy_ns += MAX(end_ns - MAX(cpu_sched->busy_since_ns, start_ns), 0);
        cpu_sched->busy_since_ns = MAX(end_ns, cpu_sched->busy_since_ns);
        cpu_sched->activity.type = RECORD_ACTIVITY;
        cpu_sched->activity.time_ns = end_ns;
        cpu_sched->activity.duration_ns = end_ns - start_ns;
        cpu_sched->activity.activity.busy_ns =
            MIN(cpu_sched->activity.activity.busy_ns, end_ns - start_ns) + cpu_sched->totals_busy_ns;
        cpu_sched->totals_busy_ns = 0;
        ring_writer_add(cpu_sched->state->rings[RING_SUMMARY], &cpu_sched->activity);
        switches += cpu_sched->activity.activity.switches;
        cpu_sched->activity = (struct record){0};
    }
    return switches;
}

static void on_task_change(void *context, struct task *task, enum task_change change, int64_t time_ns) {
    struct sched_tracker *tracker = context;
    const struct task *placed = change == TASK_FORKED ? task_table_find(tracker->tasks, task->creator_tid) : task;
    if (!placed || (placed->sched.phase == PHASE_UNSEEN && !tracker->is_totals_only))
        return;
    struct cpu_sched *cpu_sched = &tracker->cpus[placed->sched.cpu];
    if (cpu_sched->state && cpu_sched->state->running_tid == task->info.tid &&
        cpu_sched->written_id != task->info.entry.id)
        emit_running(cpu_sched, task, time_ns);
    static const enum life_kind kinds[] = {
        [TASK_FORKED] = LIFE_FORK, [TASK_EXECUTED] = LIFE_EXEC, [TASK_EXITED] = LIFE_EXIT};
    if (change != TASK_ALTERED)
        emit(cpu_sched, &(struct record){
                            .type = RECORD_LIFE, .time_ns = time_ns, .task = &task->info, .life.kind = kinds[change]});
}

struct sched_tracker *sched_tracker_new(struct task_table *tasks, struct cpu_state *cpus, unsigned cpu_count,
                                        int64_t now_ns) {
    struct sched_tracker *tracker = g_new0(struct sched_tracker, 1);
    tracker->tasks = tasks;
    tracker->recent = task_table_recent(tasks);
    tracker->cpu_count = cpus[cpu_count - 1].cpu + 1;
    tracker->cpus = g_new(struct cpu_sched, tracker->cpu_count);
    for (uint32_t cpu = 0; cpu < tracker->cpu_count; cpu++)
        tracker->cpus[cpu] = (struct cpu_sched){.tracker = tracker, .observed_since_ns = now_ns};
    for (struct cpu_state *state = cpus; state < cpus + cpu_count; state++) {
        struct cpu_sched *cpu_sched = &tracker->cpus[state->cpu];
        cpu_sched->state = state;
        cpu_sched->ring = state->rings[RING_SCHED];
        if (cpu_sched->ring)
            ring_writer_set_checkpoint(cpu_sched->ring, write_checkpoint, cpu_sched);
    }
    task_table_observe(tracker->tasks, on_task_change, tracker);
    return tracker;
}

void sched_tracker_free(struct sched_tracker *tracker) {
    if (!tracker)
        return;
    task_table_observe(tracker->tasks, NULL, NULL);
    g_free(tracker->cpus);
    g_free(tracker);
}
