#include "query/sched/sched_replay.h"

#include "base/cpu_count.h"
#include "base/lower_bound.h"

/* A thread that belongs to this core and is not on it. It is shared by the thread's actors, since it can be renamed. */
struct absence {
    struct task_time *task;    /* NULL while the thread is on the core, or elsewhere */
    int64_t left_ns, woken_ns; /* the latter is INT64_MAX until then */
    int64_t arrived_ns;        /* on this core, if it was moved here */
    bool throttled;
};

/* As `left_ns`: the thread is as the timeline behind this one left it, but for a wake-up. */
#define INHERITED_NS INT64_MIN

struct timeline {
    struct cursor *cursor;
    struct timeline_observer observer;
    GPtrArray *tasks;
    struct task_time **by_id; /* those of the current segment */
    uint32_t id_limit;
    GHashTable *by_actor, *absences;
    struct task_time *running;
    int64_t running_since_ns;
    int64_t unseen_switches, unseen_ns;
    bool is_ahead, is_at_break;
    struct range *ranges, *ranges_end;  /* the selected time, on the axis */
    const struct range *near;           /* the one that was last asked about */
    int64_t plain_from_ns, plain_to_ns; /* the part of that in the unbroken time that is being read */
};

/* What may be taken for granted of a record. These are constants, from which the compiler makes shorter ways through
 * the steps that every switch takes. */
struct known {
    bool is_plain;      /* nothing is to be cut from the intervals that end with it */
    bool is_unobserved; /* the observer has no callback */
};

#define NOTHING_KNOWN ((struct known){0})

static struct task_time *meet(struct timeline *timeline, const struct actor *actor) {
    struct task_time *task = g_hash_table_lookup(timeline->by_actor, actor);
    if (task)
        return task;
    struct {
        struct task_time task;
        struct absence absence; /* of use in the first of a thread's actors */
    } *both = g_malloc0(sizeof *both);
    task = &both->task;
    task->actor = actor;
    task->has_spreads = timeline->observer.wants_spreads && actor->selected;
    task->absence = g_hash_table_lookup(timeline->absences, actor->identities[IDENTITY_THREAD]);
    if (!task->absence) {
        task->absence = &both->absence;
        *task->absence = (struct absence){timeline->is_ahead ? task : NULL, INHERITED_NS, INT64_MAX};
        g_hash_table_insert(timeline->absences, actor->identities[IDENTITY_THREAD], task->absence);
    }
    g_hash_table_insert(timeline->by_actor, (void *)actor, task);
    g_ptr_array_add(timeline->tasks, task);
    return task;
}

static G_GNUC_NO_INLINE struct task_time *meet_id(struct timeline *timeline, uint32_t id) {
    if (id >= timeline->id_limit) {
        uint32_t limit = 2 * id + 64;
        timeline->by_id = g_renew(struct task_time *, timeline->by_id, limit);
        while (timeline->id_limit < limit)
            timeline->by_id[timeline->id_limit++] = NULL;
    }
    return timeline->by_id[id] = meet(timeline, cursor_actor_with_id(timeline->cursor, id));
}

static inline struct task_time *task_with_id(struct timeline *timeline, uint32_t id) {
    if (G_LIKELY(id < timeline->id_limit && timeline->by_id[id]))
        return timeline->by_id[id];
    return id ? meet_id(timeline, id) : NULL;
}

static inline void set_near(struct timeline *timeline, const struct range *range) {
    timeline->near = range;
    timeline->plain_from_ns = MAX(range->from_ns, timeline->cursor->stretch_ns);
    timeline->plain_to_ns = range->to_ns;
}

/* The first range that does not end before a time, or `ranges_end`. */
static inline const struct range *range_from(struct timeline *timeline, int64_t time_ns) {
    const struct range *all = timeline->ranges;
    if (G_UNLIKELY(time_ns < timeline->near->from_ns || time_ns > timeline->near->to_ns)) {
        const struct range *found =
            all + COUNT_LEADING(at, (unsigned)(timeline->ranges_end - all), all[at].to_ns < time_ns);
        set_near(timeline, MIN(found, timeline->ranges_end - 1));
        return found;
    }
    return timeline->near;
}

/* A quick way to tell of most intervals that nothing is to be cut from them. */
static inline bool is_plain(const struct timeline *timeline, int64_t start_ns, int64_t end_ns) {
    return G_LIKELY(start_ns >= timeline->plain_from_ns && start_ns <= end_ns && end_ns <= timeline->plain_to_ns);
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
    const struct timeline_observer *observer = &timeline->observer;
    int64_t ns = 0;
    FOR_EACH_PART (part, timeline, timeline->running_since_ns, end_ns) {
        ns += part.to_ns - part.from_ns;
        if (observer->on_running)
            observer->on_running(observer->context, timeline->running, part.from_ns, part.to_ns, is_known);
    }
    return ns;
}

/* Accounts for the core's time so far, and returns how much of it was selected. */
static inline int64_t account(struct timeline *timeline, int64_t time_ns, bool is_known, struct known known) {
    const struct timeline_observer *observer = &timeline->observer;
    int64_t since_ns = timeline->running_since_ns, ns = time_ns - since_ns;
    if (!known.is_plain)
        ns = report_running(timeline, time_ns, is_known);
    else if (!known.is_unobserved && observer->on_running && ns)
        observer->on_running(observer->context, timeline->running, since_ns, time_ns, is_known);
    if (timeline->running)
        timeline->running->ns[ACTIVITY_RUNNING] += ns;
    timeline->running_since_ns = time_ns;
    return ns;
}

static inline void hand_over(struct timeline *timeline, struct task_time *next, int64_t time_ns, struct known known) {
    account(timeline, time_ns, true, known);
    timeline->running = next;
    if (next)
        next->absence->task = NULL;
}

static inline void report_queued(struct timeline *timeline, const struct absence *absence, int64_t end_ns) {
    const struct timeline_observer *observer = &timeline->observer;
    if (observer->on_queued)
        FOR_EACH_PART (part, timeline, MAX(absence->woken_ns, absence->arrived_ns), end_ns)
            observer->on_queued(observer->context, absence->task, part.from_ns, part.to_ns, absence->throttled);
}

static G_GNUC_NO_INLINE void report_absence(struct timeline *timeline, struct absence absence, int64_t end_ns,
                                            uint32_t waker_kind, uint32_t waker) {
    const struct timeline_observer *observer = &timeline->observer;
    struct blockage blockage = {absence.left_ns, MIN(absence.woken_ns, end_ns), waker_kind, .is_first_part = true};
    FOR_EACH_PART (part, timeline, blockage.woken_ns, end_ns)
        absence.task->ns[ACTIVITY_WAITING] += part.to_ns - part.from_ns;
    report_queued(timeline, &absence, end_ns);
    FOR_EACH_PART (part, timeline, blockage.left_ns, blockage.woken_ns) {
        absence.task->ns[ACTIVITY_BLOCKED] += part.to_ns - part.from_ns;
        if (!observer->on_blocked)
            continue;
        blockage.waker = cursor_actor_with_id(timeline->cursor, waker);
        observer->on_blocked(observer->context, absence.task, part.from_ns, part.to_ns, &blockage);
        blockage.is_first_part = false;
    }
}

static inline void charge_absence(struct timeline *timeline, struct absence absence, int64_t end_ns,
                                  struct coded_waker waker, struct known known) {
    if (!known.is_plain) {
        report_absence(timeline, absence, end_ns, waker.kind, waker.task);
        return;
    }
    absence.task->ns[ACTIVITY_BLOCKED] += absence.woken_ns - absence.left_ns;
    absence.task->ns[ACTIVITY_WAITING] += end_ns - absence.woken_ns;
    if (known.is_unobserved)
        return;
    const struct timeline_observer *observer = &timeline->observer;
    int64_t queued_ns = MAX(absence.woken_ns, absence.arrived_ns);
    if (observer->on_queued && queued_ns < end_ns)
        observer->on_queued(observer->context, absence.task, queued_ns, end_ns, absence.throttled);
    if (observer->on_blocked && absence.left_ns < absence.woken_ns)
        observer->on_blocked(observer->context, absence.task, absence.left_ns, absence.woken_ns,
                             &(struct blockage){absence.left_ns, absence.woken_ns, waker.kind,
                                                cursor_actor_with_id(timeline->cursor, waker.task), true});
}

static inline struct absence absence_from(struct task_time *task, int64_t blocked_ns, int64_t waiting_ns,
                                          int64_t time_ns) {
    return (struct absence){task, time_ns - waiting_ns - blocked_ns, time_ns - waiting_ns};
}

static inline void report_event(struct timeline *timeline, struct task_time *task, int64_t *counter) {
    if (!is_inside(timeline))
        return;
    if (counter)
        ++*counter;
    if (timeline->observer.on_event)
        timeline->observer.on_event(timeline->observer.context, task, &timeline->cursor->record);
}

/* Nobody knows when in this time the turn ended, so it is no task's running time. */
static G_GNUC_NO_INLINE void pass_over_turn(struct timeline *timeline, const struct task_time *next) {
    bool matters = (timeline->running && timeline->running->actor->selected) || (next && next->actor->selected);
    timeline->running = NULL;
    int64_t ns = account(timeline, timeline->cursor->record.time_ns, false, NOTHING_KNOWN);
    if (matters && is_inside(timeline)) {
        timeline->unseen_switches++;
        timeline->unseen_ns += ns;
    }
}

static inline void leave(struct timeline *timeline, struct task_time *task, const struct coded_record *coded,
                         int64_t time_ns, struct known known) {
    const struct timeline_observer *observer = &timeline->observer;
    if (known.is_plain || is_inside(timeline)) {
        task->voluntary += coded->voluntary;
        task->involuntary += !coded->voluntary;
        if (!known.is_unobserved && observer->on_event) {
            struct record *record = &timeline->cursor->record;
            record->type = RECORD_SWITCH;
            record->context_switch.state = coded->state;
            record->context_switch.voluntary = coded->voluntary;
            observer->on_event(observer->context, task, record);
        }
        if (task->has_spreads && task->turn_start_ns >= timeline->cursor->stretch_ns)
            tally_add(&task->spreads.slice, time_ns - task->turn_start_ns);
    }
    *task->absence = (struct absence){coded->state == STATE_DEAD ? NULL : task, time_ns,
                                      task_state_is_runnable(coded->state) ? time_ns : INT64_MAX, 0,
                                      coded->state == STATE_THROTTLED};
}

static inline void apply_switch(struct timeline *timeline, const struct coded_record *coded, int64_t time_ns,
                                struct known known) {
    struct task_time *task = task_with_id(timeline, coded->task), *next = task_with_id(timeline, coded->next);
    if (!known.is_plain && coded->state == STATE_UNSEEN)
        pass_over_turn(timeline, next);
    else if (task)
        leave(timeline, task, coded, time_ns, known);
    bool was_here = next && next->absence->task;
    hand_over(timeline, next, time_ns, known);
    if (!next)
        return;
    struct absence absence = absence_from(next, coded->history.blocked_ns, coded->history.waiting_ns, time_ns);
    absence.arrived_ns = was_here ? next->absence->arrived_ns : 0;
    absence.throttled = was_here && next->absence->throttled;
    charge_absence(timeline, absence, time_ns, coded->history.waker, known);
    next->turn_start_ns = time_ns;
    if (next->has_spreads && (known.is_plain || is_inside(timeline)))
        tally_add(&next->spreads.delay, coded->history.waiting_ns);
}

static inline bool is_plain_switch(const struct timeline *timeline, const struct coded_record *coded, int64_t time_ns) {
    const struct coded_history *history = &coded->history;
    return coded->state != STATE_UNSEEN && (history->blocked_ns | history->waiting_ns) >= 0 &&
           is_plain(timeline, timeline->running_since_ns, time_ns) &&
           time_ns - history->waiting_ns - history->blocked_ns >= timeline->plain_from_ns;
}

/* A block opens with these records too, and then they say nothing new. */
static inline void apply_running(struct timeline *timeline, struct task_time *task, int64_t time_ns) {
    if (task)
        task->turn_start_ns =
            timeline->running && timeline->running->absence == task->absence ? timeline->running->turn_start_ns : 0;
    hand_over(timeline, task, time_ns, NOTHING_KNOWN);
}

static inline void apply_off_cpu(struct task_time *task, const struct record *record) {
    struct absence earlier = *task->absence;
    *task->absence =
        absence_from(task, record->off_cpu.history.blocked_ns, record->off_cpu.history.waiting_ns, record->time_ns);
    task->absence->woken_ns = record->off_cpu.runnable ? task->absence->woken_ns : INT64_MAX;
    task->absence->arrived_ns = earlier.task ? earlier.arrived_ns : record->time_ns;
    task->absence->throttled = earlier.task && earlier.throttled;
}

static inline void apply_left(struct timeline *timeline, struct task_time *task, int64_t time_ns) {
    account(timeline, time_ns, true, NOTHING_KNOWN);
    report_event(timeline, task, NULL);
    if (task->absence->task)
        report_queued(timeline, task->absence, time_ns);
    task->absence->task = NULL;
}

static inline void apply_wakeup(struct timeline *timeline, struct task_time *task, int64_t time_ns) {
    if (!task)
        return;
    struct absence *absence = task->absence;
    if (G_UNLIKELY(absence->left_ns == INHERITED_NS) && absence->task && absence->woken_ns == INT64_MAX)
        absence->task = task;
    if (absence->task)
        absence->woken_ns = MIN(absence->woken_ns, time_ns);
    else if (!timeline->running || timeline->running->absence != absence)
        *absence = (struct absence){task, task->actor->info->start_ns + timeline->cursor->piece->shift_ns, time_ns};
}

static G_GNUC_NO_INLINE void apply_any_switch(struct timeline *timeline, struct coded_record coded) {
    apply_switch(timeline, &coded, timeline->cursor->record.time_ns, NOTHING_KNOWN);
}

static inline void apply_coded_records(struct timeline *timeline, bool is_unobserved) {
    struct cursor *cursor = timeline->cursor;
    for (struct coded_record coded = {0}; cursor_next_coded(cursor, &coded); coded = (struct coded_record){0}) {
        int64_t time_ns = cursor->record.time_ns;
        if (coded.type == RECORD_WAKEUP)
            apply_wakeup(timeline, task_with_id(timeline, coded.task), time_ns);
        else if (G_LIKELY(is_plain_switch(timeline, &coded, time_ns)))
            apply_switch(timeline, &coded, time_ns, (struct known){true, is_unobserved});
        else
            apply_any_switch(timeline, coded);
    }
}

/* Left to itself, the compiler makes calls of the steps that every switch takes. */
static G_GNUC_NO_INLINE __attribute__((flatten)) void hurry(struct timeline *timeline) {
    const struct timeline_observer *observer = &timeline->observer;
    if (observer->on_running || observer->on_event || observer->on_queued || observer->on_blocked)
        apply_coded_records(timeline, false);
    else
        apply_coded_records(timeline, true);
}

static void apply(struct timeline *timeline, const struct record *record) {
    struct task_time *task = task_with_id(timeline, record->task ? (uint32_t)record->task->entry.id : 0);
    if (record->type == RECORD_SWITCH) {
        apply_any_switch(timeline, timeline->cursor->decoder.coded);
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
    hand_over(timeline, NULL, timeline->cursor->covered_ns, NOTHING_KNOWN);
    for (unsigned i = 0; i < timeline->tasks->len; i++) {
        struct absence *absence = ((struct task_time *)timeline->tasks->pdata[i])->absence;
        if (absence->task)
            report_absence(timeline, *absence, timeline->cursor->covered_ns, WAKER_NONE, 0);
        absence->task = NULL;
    }
}

void task_time_clear(struct task_time *task) {
    g_clear_pointer(&task->data, g_free);
    tally_clear(&task->spreads.delay);
    tally_clear(&task->spreads.slice);
}

static void task_time_free(void *task) {
    task_time_clear(task);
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

static struct timeline *make_timeline(struct cursor *cursor, const struct timeline_observer *observer) {
    struct timeline timeline = {cursor, *observer, g_ptr_array_new_with_free_func(task_time_free),
                                .by_actor = g_hash_table_new(NULL, NULL), .absences = g_hash_table_new(NULL, NULL)};
    g_autoptr(GArray) ranges = ranges_on_axis(cursor->scope);
    gsize count = 0;
    timeline.near = timeline.ranges = g_array_steal(ranges, &count);
    timeline.ranges_end = timeline.ranges + count;
    return copy_apart(&timeline, sizeof timeline);
}

struct timeline *timeline_new(struct scope *scope, const struct shard *shard,
                              const struct timeline_observer *observer) {
    return make_timeline(cursor_new_unbroken(scope, shard, RING_SCHED), observer);
}

struct timeline *timeline_new_ahead(const struct timeline *first, struct cursor_place place) {
    struct timeline *timeline = make_timeline(cursor_new_ahead(first->cursor, place), &first->observer);
    timeline->is_ahead = true;
    return timeline;
}

static bool skip_to_hand_over(struct timeline *timeline) {
    struct cursor *cursor = timeline->cursor;
    for (enum cursor_step step; (step = cursor_next(cursor)) != CURSOR_RECORD || cursor->record.type != RECORD_SWITCH;)
        if (step == CURSOR_BREAK || step == CURSOR_END)
            return false;
    cursor_offer(cursor);
    timeline->running = task_with_id(timeline, cursor->decoder.coded.next);
    timeline->running_since_ns = cursor->record.time_ns;
    if (timeline->running) {
        timeline->running->turn_start_ns = cursor->record.time_ns;
        timeline->running->absence->task = NULL;
    }
    return true;
}

void timeline_read(struct timeline *timeline, const struct cursor_place *until) {
    struct cursor *cursor = timeline->cursor;
    if (timeline->is_ahead && !skip_to_hand_over(timeline))
        return;
    for (enum cursor_step step; (step = cursor_next(cursor));) {
        set_near(timeline, timeline->near);
        if (step == CURSOR_RECORD) {
            apply(timeline, &cursor->record);
            if (!until || !cursor_has_reached(cursor, until))
                hurry(timeline);
            else if (cursor->record.type == RECORD_SWITCH)
                return;
        } else if (step == CURSOR_SEGMENT_END) {
            timeline->id_limit = 0;
        } else if ((timeline->is_at_break = timeline->is_ahead)) {
            return;
        } else {
            close_all(timeline);
        }
    }
}

void task_time_add(struct task_time *into, const struct task_time *from) {
    into->voluntary += from->voluntary;
    into->involuntary += from->involuntary;
    into->migrations += from->migrations;
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
        into->ns[activity] += from->ns[activity];
    tally_merge(&into->spreads.delay, &from->spreads.delay);
    tally_merge(&into->spreads.slice, &from->spreads.slice);
}

static void absorb_task(struct timeline *timeline, const struct task_time *later) {
    struct task_time *task = meet(timeline, later->actor);
    struct absence absence = *later->absence;
    task_time_add(task, later);
    absence.task = absence.task ? meet(timeline, absence.task->actor) : NULL;
    if (!absence.task || absence.left_ns != INHERITED_NS)
        *task->absence = absence;
    else if (absence.woken_ns != INT64_MAX)
        apply_wakeup(timeline, absence.task, absence.woken_ns);
}

static void timeline_free(struct timeline *timeline) {
    cursor_free(timeline->cursor);
    g_ptr_array_unref(timeline->tasks);
    g_hash_table_unref(timeline->by_actor);
    g_hash_table_unref(timeline->absences);
    g_free(timeline->by_id);
    g_free(timeline->ranges);
    g_aligned_free(timeline);
}
DEFINE_AUTOPTR(timeline, timeline_free);

bool timeline_absorb(struct timeline *timeline, struct timeline *ahead) {
    g_autoptr(timeline) later = ahead;
    if (!cursor_take_over(later->cursor, timeline->cursor))
        return false;
    for (unsigned i = 0; i < later->tasks->len; i++)
        absorb_task(timeline, later->tasks->pdata[i]);
    cursor_free(timeline->cursor);
    timeline->cursor = g_steal_pointer(&later->cursor);
    timeline->id_limit = 0;
    timeline->running = later->running ? meet(timeline, later->running->actor) : NULL;
    if (timeline->running)
        timeline->running->turn_start_ns = later->running->turn_start_ns;
    timeline->running_since_ns = later->running_since_ns;
    timeline->unseen_switches += later->unseen_switches;
    timeline->unseen_ns += later->unseen_ns;
    if (later->is_at_break)
        close_all(timeline);
    return !later->is_at_break;
}

GPtrArray *timeline_finish(struct timeline *timeline) {
    g_autoptr(timeline) finished = timeline;
    struct scope *scope = finished->cursor->scope;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&scope->mutex);
    if (finished->unseen_switches) {
        row_add(scope->answer->quality, "unseen_switches", finished->unseen_switches);
        row_add(scope->answer->quality, "unseen_ns", finished->unseen_ns);
    }
    return g_ptr_array_ref(finished->tasks);
}

GPtrArray *timeline_walk(struct scope *scope, const struct shard *shard, const struct timeline_observer *observer) {
    struct timeline *timeline = timeline_new(scope, shard, observer);
    timeline_read(timeline, NULL);
    return timeline_finish(timeline);
}
