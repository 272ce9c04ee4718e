#include "query/timeline.h"

#include "base/search.h"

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
    struct range *ranges, *ranges_end; /* the selected time, on the axis */
    const struct range *near;          /* the one that was last asked about */
};

static G_GNUC_NO_INLINE struct task_time *meet(struct timeline *timeline, const struct actor *actor) {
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

/* The first range that does not end before a time, or `ranges_end`. */
static inline const struct range *range_from(struct timeline *timeline, int64_t time_ns) {
    const struct range *all = timeline->ranges;
    if (G_UNLIKELY(time_ns < timeline->near->from_ns || time_ns > timeline->near->to_ns)) {
        const struct range *found =
            all + COUNT_LEADING(at, (unsigned)(timeline->ranges_end - all), all[at].to_ns < time_ns);
        timeline->near = MIN(found, timeline->ranges_end - 1);
        return found;
    }
    return timeline->near;
}

/* A quick way to tell of most intervals that nothing is to be cut from them. */
static inline bool is_plain(const struct timeline *timeline, int64_t start_ns, int64_t end_ns) {
    return G_LIKELY(start_ns >= MAX(timeline->near->from_ns, timeline->cursor->stretch_ns) && start_ns <= end_ns &&
                    end_ns <= timeline->near->to_ns);
}

static inline bool is_inside(struct timeline *timeline) {
    int64_t time_ns = timeline->cursor->record.time_ns;
    if (is_plain(timeline, time_ns, time_ns))
        return true;
    const struct range *range = range_from(timeline, time_ns);
    return range < timeline->ranges_end && range->from_ns <= time_ns && cursor_is_inside(timeline->cursor);
}

/* Steps through the parts of an interval that are selected, and lie in the unbroken time that is being read. */
struct parts {
    const struct range *next;
    int64_t start_ns, end_ns; /* of the interval */
    int64_t from_ns, to_ns;   /* of this part */
};

static inline struct parts parts_of(struct timeline *timeline, int64_t start_ns, int64_t end_ns) {
    start_ns = MAX(start_ns, timeline->cursor->stretch_ns);
    return (struct parts){start_ns < end_ns ? range_from(timeline, start_ns + 1) : timeline->ranges_end, start_ns,
                          end_ns};
}

static inline bool next_part(const struct timeline *timeline, struct parts *parts) {
    if (parts->next == timeline->ranges_end || parts->next->from_ns >= parts->end_ns)
        return false;
    parts->from_ns = MAX(parts->start_ns, parts->next->from_ns);
    parts->to_ns = MIN(parts->end_ns, parts->next->to_ns);
    parts->next++;
    return true;
}

#define FOR_EACH_PART(part, timeline, start_ns, end_ns) \
    for (struct parts(part) = parts_of(timeline, start_ns, end_ns); next_part(timeline, &(part));)

/* Returns the selected time. */
static G_GNUC_NO_INLINE int64_t report_running(struct timeline *timeline, int64_t end_ns, bool is_known) {
    const struct timeline_observer *observer = timeline->observer;
    int64_t ns = 0;
    FOR_EACH_PART (part, timeline, timeline->running_since_ns, end_ns) {
        ns += part.to_ns - part.from_ns;
        if (observer->on_running)
            observer->on_running(observer->context, timeline->running, part.from_ns, part.to_ns, is_known);
    }
    return ns;
}

/* Accounts for the core's time so far, and returns how much of it was selected. */
static inline int64_t account(struct timeline *timeline, int64_t time_ns, bool is_known) {
    int64_t ns = !timeline->observer->on_running && is_plain(timeline, timeline->running_since_ns, time_ns)
                     ? time_ns - timeline->running_since_ns
                     : report_running(timeline, time_ns, is_known);
    if (timeline->running)
        timeline->running->ns[ACTIVITY_RUNNING] += ns;
    timeline->running_since_ns = time_ns;
    return ns;
}

static inline void hand_over(struct timeline *timeline, struct task_time *next, int64_t time_ns) {
    account(timeline, time_ns, true);
    timeline->running = next;
    if (next)
        next->absence->task = NULL;
}

static inline void report_queued(struct timeline *timeline, const struct absence *absence, int64_t end_ns) {
    const struct timeline_observer *observer = timeline->observer;
    if (observer->on_queued)
        FOR_EACH_PART (part, timeline, MAX(absence->woken_ns, absence->arrived_ns), end_ns)
            observer->on_queued(observer->context, absence->task, part.from_ns, part.to_ns, absence->throttled);
}

static G_GNUC_NO_INLINE void report_absence(struct timeline *timeline, const struct absence *absence, int64_t end_ns,
                                            const struct waker *waker) {
    const struct timeline_observer *observer = timeline->observer;
    struct blockage blockage = {absence->left_ns, MIN(absence->woken_ns, end_ns), waker ? waker->kind : WAKER_NONE,
                                .is_first_part = true};
    FOR_EACH_PART (part, timeline, blockage.woken_ns, end_ns)
        absence->task->ns[ACTIVITY_WAITING] += part.to_ns - part.from_ns;
    report_queued(timeline, absence, end_ns);
    FOR_EACH_PART (part, timeline, blockage.left_ns, blockage.woken_ns) {
        absence->task->ns[ACTIVITY_BLOCKED] += part.to_ns - part.from_ns;
        if (!observer->on_blocked)
            continue;
        blockage.waker = waker ? cursor_actor(timeline->cursor, waker->task) : NULL;
        observer->on_blocked(observer->context, absence->task, part.from_ns, part.to_ns, &blockage);
        blockage.is_first_part = false;
    }
}

static inline void charge_absence(struct timeline *timeline, const struct absence *absence, int64_t end_ns,
                                  const struct waker *waker) {
    if (timeline->observer->on_queued || timeline->observer->on_blocked ||
        !is_plain(timeline, absence->left_ns, end_ns) || absence->woken_ns < absence->left_ns) {
        report_absence(timeline, absence, end_ns, waker);
        return;
    }
    absence->task->ns[ACTIVITY_BLOCKED] += MIN(absence->woken_ns, end_ns) - absence->left_ns;
    absence->task->ns[ACTIVITY_WAITING] += end_ns - MIN(absence->woken_ns, end_ns);
}

static inline struct absence absence_from(struct task_time *task, const struct history *history, int64_t time_ns) {
    return (struct absence){task, time_ns - history->waiting_ns - history->blocked_ns, time_ns - history->waiting_ns};
}

static inline void report_event(struct timeline *timeline, struct task_time *task, int64_t *counter) {
    if (!is_inside(timeline))
        return;
    if (counter)
        ++*counter;
    if (timeline->observer->on_event)
        timeline->observer->on_event(timeline->observer->context, task, &timeline->cursor->record);
}

/* Nobody knows when in this time the turn ended, so it is no task's running time. */
static G_GNUC_NO_INLINE void pass_over_turn(struct timeline *timeline, const struct task_time *next) {
    struct scope *scope = timeline->cursor->scope;
    bool matters = (timeline->running && timeline->running->actor->selected) || (next && next->actor->selected);
    timeline->running = NULL;
    int64_t ns = account(timeline, timeline->cursor->record.time_ns, false);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&scope->mutex);
    if (matters && is_inside(timeline)) {
        row_add(scope->answer->quality, "unseen_switches", 1);
        row_add(scope->answer->quality, "unseen_ns", ns);
    }
}

static inline void leave(struct timeline *timeline, struct task_time *task, const struct record *record) {
    uint32_t state = record->context_switch.state;
    report_event(timeline, task, record->context_switch.voluntary ? &task->voluntary : &task->involuntary);
    if (timeline->observer->on_slice && task->turn_start_ns >= timeline->cursor->stretch_ns && is_inside(timeline))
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
    if (timeline->observer->on_delay && is_inside(timeline))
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
    report_event(timeline, task, NULL);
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

/* Left to itself, the compiler makes calls of the steps that every switch takes. */
static __attribute__((flatten)) void apply(struct timeline *timeline, const struct record *record) {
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

/* Without a run, the cursor keeps to the selected time by itself. */
static GArray *ranges_on_axis(const struct scope *scope) {
    GArray *ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
    int64_t shift_ns = scope_run_shift(scope);
    for (unsigned i = 0; scope->run && i < scope->ranges->len; i++) {
        struct range range = g_array_index(scope->ranges, struct range, i);
        range =
            (struct range){MAX(range.from_ns + shift_ns, scope->start_ns), MIN(range.to_ns + shift_ns, scope->end_ns)};
        if (range.from_ns < range.to_ns)
            g_array_append_val(ranges, range);
    }
    if (!ranges->len)
        g_array_append_vals(ranges, &(struct range){-FAR_NS, scope->run ? -FAR_NS : FAR_NS}, 1);
    return ranges;
}

GPtrArray *timeline_walk(struct scope *scope, const struct shard *shard, const struct timeline_observer *observer) {
    g_autoptr(cursor) cursor = cursor_new_unbroken(scope, shard, RING_SCHED);
    g_autoptr(GArray) ranges = ranges_on_axis(scope);
    g_autoptr(GPtrArray) by_id = g_ptr_array_new();
    g_autoptr(GHashTable) by_actor = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) absences = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct timeline timeline = {cursor, observer, g_ptr_array_new_with_free_func(task_time_free),
                                by_id,  by_actor, absences};
    timeline.near = timeline.ranges = (void *)ranges->data;
    timeline.ranges_end = timeline.ranges + ranges->len;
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
