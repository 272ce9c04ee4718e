#include "query/timeline.h"

/* A thread that belongs to this core and is not on it. It is shared by the thread's actors, since it can be renamed. */
struct absence {
    struct task_time *task;    /* NULL while the thread is on the core, or elsewhere */
    int64_t left_ns, woken_ns; /* the latter is INT64_MAX until then */
    int64_t arrived_ns;        /* on this core, if it was moved here */
    bool throttled;
};

struct timeline {
    struct cursor *cursor;
    const struct timeline_observer *observer;
    GPtrArray *tasks, *by_id; /* all, and those of the current segment */
    GHashTable *by_actor, *absences;
    struct task_time *running;
    int64_t running_since_ns;
};

static struct task_time *meet(struct timeline *timeline, const struct actor *actor) {
    struct task_time *task = g_hash_table_lookup(timeline->by_actor, actor);
    if (task)
        return task;
    task = g_new0(struct task_time, 1);
    task->actor = actor;
    task->absence = g_hash_table_lookup(timeline->absences, actor->identities[IDENTITY_THREAD]);
    if (!task->absence)
        g_hash_table_insert(timeline->absences, actor->identities[IDENTITY_THREAD],
                            task->absence = g_new0(struct absence, 1));
    g_hash_table_insert(timeline->by_actor, (void *)actor, task);
    g_ptr_array_add(timeline->tasks, task);
    return task;
}

static inline struct task_time *task_of(struct timeline *timeline, const struct task_info *info) {
    if (!info)
        return NULL;
    if (G_UNLIKELY(info->entry.id >= timeline->by_id->len))
        g_ptr_array_set_size(timeline->by_id, (int)info->entry.id + 1);
    void **task = &timeline->by_id->pdata[info->entry.id];
    if (G_UNLIKELY(!*task))
        *task = meet(timeline, cursor_actor(timeline->cursor, info));
    return *task;
}

static inline int64_t clipped(const struct timeline *timeline, int64_t start_ns) {
    return MAX(start_ns, timeline->cursor->stretch_ns);
}

/* Accounts for the core's time so far. */
static inline void account(struct timeline *timeline, int64_t time_ns, bool is_known) {
    int64_t start_ns = clipped(timeline, timeline->running_since_ns);
    timeline->running_since_ns = time_ns;
    if (start_ns >= time_ns)
        return;
    if (timeline->running)
        timeline->running->ns[ACTIVITY_RUNNING] += time_ns - start_ns;
    if (timeline->observer->on_running)
        timeline->observer->on_running(timeline->observer->context, timeline->running, start_ns, time_ns, is_known);
}

static inline void hand_over(struct timeline *timeline, struct task_time *next, int64_t time_ns) {
    account(timeline, time_ns, true);
    timeline->running = next;
    if (next)
        next->absence->task = NULL;
}

static inline void report_queued(const struct timeline *timeline, const struct absence *absence, int64_t end_ns) {
    int64_t start_ns = clipped(timeline, MAX(absence->woken_ns, absence->arrived_ns));
    if (timeline->observer->on_queued && start_ns < end_ns)
        timeline->observer->on_queued(timeline->observer->context, absence->task, start_ns, end_ns, absence->throttled);
}

static inline void charge_absence(struct timeline *timeline, const struct absence *absence, int64_t end_ns,
                                  const struct waker *waker) {
    int64_t start_ns = clipped(timeline, absence->left_ns), woken_ns = MIN(absence->woken_ns, end_ns);
    absence->task->ns[ACTIVITY_BLOCKED] += MAX(woken_ns - start_ns, 0);
    absence->task->ns[ACTIVITY_WAITING] += MAX(end_ns - clipped(timeline, woken_ns), 0);
    report_queued(timeline, absence, end_ns);
    if (!timeline->observer->on_blocked || start_ns >= woken_ns)
        return;
    struct woken woken = {waker ? waker->kind : WAKER_NONE, waker ? cursor_actor(timeline->cursor, waker->task) : NULL};
    timeline->observer->on_blocked(timeline->observer->context, absence->task, absence->left_ns, start_ns, woken_ns,
                                   waker ? &woken : NULL);
}

static inline struct absence absence_from(struct task_time *task, const struct history *history, int64_t time_ns) {
    return (struct absence){task, time_ns - history->waiting_ns - history->blocked_ns, time_ns - history->waiting_ns};
}

static inline void report_event(struct timeline *timeline, struct task_time *task, int64_t *counter) {
    if (!cursor_is_inside(timeline->cursor))
        return;
    if (counter)
        ++*counter;
    if (timeline->observer->on_event)
        timeline->observer->on_event(timeline->observer->context, task, &timeline->cursor->record);
}

/* Nobody knows when in this time the turn ended, so it is no task's running time. */
static void pass_over_turn(struct timeline *timeline, const struct task_time *next) {
    struct scope *scope = timeline->cursor->scope;
    int64_t ns = timeline->cursor->record.time_ns - MAX(timeline->running_since_ns, timeline->cursor->stretch_ns);
    bool matters = (timeline->running && timeline->running->actor->selected) || (next && next->actor->selected);
    timeline->running = NULL;
    account(timeline, timeline->cursor->record.time_ns, false);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&scope->mutex);
    if (matters && cursor_is_inside(timeline->cursor)) {
        row_add(scope->answer->quality, "unseen_switches", 1);
        row_add(scope->answer->quality, "unseen_ns", ns);
    }
}

static inline void leave(struct timeline *timeline, struct task_time *task, const struct record *record) {
    uint32_t state = record->context_switch.state;
    report_event(timeline, task, record->context_switch.voluntary ? &task->voluntary : &task->involuntary);
    if (timeline->observer->on_slice && task->turn_start_ns >= timeline->cursor->stretch_ns)
        timeline->observer->on_slice(timeline->observer->context, task, record->time_ns - task->turn_start_ns);
    *task->absence =
        (struct absence){state == STATE_DEAD ? NULL : task, record->time_ns,
                         task_state_is_runnable(state) ? record->time_ns : INT64_MAX, 0, state == STATE_THROTTLED};
}

static inline void apply_switch(struct timeline *timeline, struct task_time *task, const struct record *record) {
    struct task_time *next = task_of(timeline, record->context_switch.next);
    if (G_UNLIKELY(record->context_switch.state == STATE_UNSEEN))
        pass_over_turn(timeline, next);
    else if (task)
        leave(timeline, task, record);
    bool was_here = next && next->absence->task;
    hand_over(timeline, next, record->time_ns);
    if (!next)
        return;
    const struct history *history = &record->context_switch.history;
    struct absence absence = absence_from(next, history, record->time_ns);
    absence.arrived_ns = was_here ? next->absence->arrived_ns : 0;
    absence.throttled = was_here && next->absence->throttled;
    charge_absence(timeline, &absence, record->time_ns, &history->waker);
    next->turn_start_ns = record->time_ns;
    if (timeline->observer->on_delay && cursor_is_inside(timeline->cursor))
        timeline->observer->on_delay(timeline->observer->context, next, history->waiting_ns);
}

/* A block opens with these records too, and then they say nothing new. */
static inline void apply_running(struct timeline *timeline, struct task_time *task, int64_t time_ns) {
    if (task)
        task->turn_start_ns =
            timeline->running && timeline->running->absence == task->absence ? timeline->running->turn_start_ns : 0;
    hand_over(timeline, task, time_ns);
}

static inline void apply_off_cpu(struct task_time *task, const struct record *record) {
    struct absence earlier = *task->absence;
    *task->absence = absence_from(task, &record->off_cpu.history, record->time_ns);
    task->absence->woken_ns = record->off_cpu.runnable ? task->absence->woken_ns : INT64_MAX;
    task->absence->arrived_ns = earlier.task ? earlier.arrived_ns : record->time_ns;
    task->absence->throttled = earlier.task && earlier.throttled;
}

static inline void apply_left(struct timeline *timeline, struct task_time *task, int64_t time_ns) {
    account(timeline, time_ns, true);
    if (task->absence->task)
        report_queued(timeline, task->absence, time_ns);
    task->absence->task = NULL;
}

static inline void apply_wakeup(struct timeline *timeline, struct task_time *task, int64_t time_ns) {
    struct absence *absence = task->absence;
    if (absence->task)
        absence->woken_ns = MIN(absence->woken_ns, time_ns);
    else if (!timeline->running || timeline->running->absence != absence)
        *absence = (struct absence){task, task->actor->info->start_ns + timeline->cursor->piece->shift_ns, time_ns};
}

static inline void apply(struct timeline *timeline, const struct record *record) {
    struct task_time *task = task_of(timeline, record->task);
    if (record->type == RECORD_SWITCH) {
        apply_switch(timeline, task, record);
    } else if (record->type == RECORD_RUNNING) {
        apply_running(timeline, task, record->time_ns);
    } else if (record->type == RECORD_INTERRUPT || record->type == RECORD_FREQUENCY) {
        report_event(timeline, timeline->running, NULL);
    } else if (!task) {
        return;
    } else if (record->type == RECORD_WAKEUP) {
        apply_wakeup(timeline, task, record->time_ns);
    } else if (record->type == RECORD_OFF_CPU) {
        apply_off_cpu(task, record);
    } else if (record->type == RECORD_LEFT) {
        apply_left(timeline, task, record->time_ns);
    } else if (record->type == RECORD_MIGRATE) {
        report_event(timeline, task, &task->migrations);
    }
}

static void close_all(struct timeline *timeline) {
    hand_over(timeline, NULL, timeline->cursor->covered_ns);
    for (unsigned i = 0; i < timeline->tasks->len; i++) {
        struct absence *absence = ((struct task_time *)timeline->tasks->pdata[i])->absence;
        if (absence->task)
            charge_absence(timeline, absence, timeline->cursor->covered_ns, NULL);
        absence->task = NULL;
    }
}

static void task_time_free(void *task) {
    g_free(((struct task_time *)task)->data);
    g_free(task);
}

GPtrArray *timeline_walk(struct scope *scope, const struct shard *shard, const struct timeline_observer *observer) {
    g_autoptr(cursor) cursor = cursor_new(scope, shard, RING_SCHED);
    g_autoptr(GPtrArray) by_id = g_ptr_array_new();
    g_autoptr(GHashTable) by_actor = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) absences = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct timeline timeline = {cursor, observer, g_ptr_array_new_with_free_func(task_time_free),
                                by_id,  by_actor, absences};
    for (enum cursor_step step; (step = cursor_next(cursor));) {
        if (step == CURSOR_RECORD)
            apply(&timeline, &cursor->record);
        else if (step == CURSOR_BREAK)
            close_all(&timeline);
        else
            g_ptr_array_set_size(by_id, 0);
    }
    return timeline.tasks;
}
