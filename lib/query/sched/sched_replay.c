#include "query/sched/sched_replay.h"

#include "base/lower_bound.h"
#include "rollup/rollup.h"

/* The state of a thread that belongs to this CPU but is not running. A renamed thread's task refs share one. */
struct offcpu_state {
    struct task_sched_stats *task; /* NULL while the thread is running, or is on another CPU */
    int64_t left_ns, woken_ns;     /* `woken_ns` is INT64_MAX until the wake-up */
    int64_t arrived_ns;            /* on this CPU, if it migrated here */
    bool throttled;
};

struct replay {
    struct cursor *cursor;
    struct sched_observer observer;
    GPtrArray *tasks;
    struct task_sched_stats **by_id; /* those of the current segment */
    uint32_t id_limit;
    GHashTable *by_ref, *offcpu_by_thread;
    struct task_sched_stats *running;
    int64_t running_since_ns;
    int64_t unseen_switches, unseen_ns;
    struct range *ranges, *ranges_end;          /* the selected time, on the axis */
    const struct range *current;                /* the range that was last looked up */
    int64_t unclipped_from_ns, unclipped_to_ns; /* its overlap with the contiguous time that is being read */
};

/* What is known of a record at compile time. The compiler uses it to specialize the code that runs for each switch. */
struct fast_path {
    bool is_unclipped;  /* the intervals that end at the record need no clipping */
    bool is_unobserved; /* the observer has no callback */
};

#define SLOW_PATH ((struct fast_path){0})

static struct task_sched_stats *get_stats(struct replay *replay, const struct task_ref *ref) {
    struct task_sched_stats *task = g_hash_table_lookup(replay->by_ref, ref);
    if (task)
        return task;
    struct {
        struct task_sched_stats task;
        struct offcpu_state offcpu; /* used only in a thread's first task ref */
    } *both = g_malloc0(sizeof *both);
    task = &both->task;
    task->ref = ref;
    task->has_histograms = replay->observer.wants_histograms && ref->selected;
    task->offcpu = g_hash_table_lookup(replay->offcpu_by_thread, ref->identities[IDENTITY_THREAD]);
    if (!task->offcpu) {
        task->offcpu = &both->offcpu;
        *task->offcpu = (struct offcpu_state){NULL, INT64_MIN, INT64_MAX};
        g_hash_table_insert(replay->offcpu_by_thread, ref->identities[IDENTITY_THREAD], task->offcpu);
    }
    g_hash_table_insert(replay->by_ref, (void *)ref, task);
    g_ptr_array_add(replay->tasks, task);
    return task;
}

static G_GNUC_NO_INLINE struct task_sched_stats *add_id(struct replay *replay, uint32_t id) {
    if (id >= replay->id_limit) {
        uint32_t limit = 2 * id + 64;
        replay->by_id = g_renew(struct task_sched_stats *, replay->by_id, limit);
        while (replay->id_limit < limit)
            replay->by_id[replay->id_limit++] = NULL;
    }
    return replay->by_id[id] = get_stats(replay, cursor_ref_with_id(replay->cursor, id));
}

static inline struct task_sched_stats *task_with_id(struct replay *replay, uint32_t id) {
    if (G_LIKELY(id < replay->id_limit && replay->by_id[id]))
        return replay->by_id[id];
    return id ? add_id(replay, id) : NULL;
}

static inline void set_current_range(struct replay *replay, const struct range *range) {
    replay->current = range;
    replay->unclipped_from_ns = MAX(range->from_ns, replay->cursor->contiguous_ns);
    replay->unclipped_to_ns = range->to_ns;
}

/* The first range that does not end before a time, or `ranges_end`. */
static inline const struct range *range_from(struct replay *replay, int64_t time_ns) {
    const struct range *all = replay->ranges;
    if (G_UNLIKELY(time_ns < replay->current->from_ns || time_ns > replay->current->to_ns)) {
        const struct range *found =
            all + COUNT_LEADING(at, (unsigned)(replay->ranges_end - all), all[at].to_ns < time_ns);
        set_current_range(replay, MIN(found, replay->ranges_end - 1));
        return found;
    }
    return replay->current;
}

/* A fast test, true of most intervals, that an interval needs no clipping. */
static inline bool is_unclipped(const struct replay *replay, int64_t start_ns, int64_t end_ns) {
    return G_LIKELY(start_ns >= replay->unclipped_from_ns && start_ns <= end_ns && end_ns <= replay->unclipped_to_ns);
}

static inline bool is_inside(struct replay *replay) {
    int64_t time_ns = replay->cursor->record.time_ns;
    if (is_unclipped(replay, time_ns, time_ns))
        return true;
    const struct range *range = range_from(replay, time_ns);
    return range < replay->ranges_end && range->from_ns <= time_ns && cursor_is_inside(replay->cursor);
}

/* Iterates over the parts of an interval that are selected and lie in the contiguous time that is being read. */
struct parts {
    const struct range *next;
    int64_t start_ns, end_ns; /* of the interval */
    int64_t from_ns, to_ns;   /* of this part */
};

static inline struct parts parts_of(struct replay *replay, int64_t start_ns, int64_t end_ns) {
    start_ns = MAX(start_ns, replay->cursor->contiguous_ns);
    return (struct parts){start_ns < end_ns ? range_from(replay, start_ns + 1) : replay->ranges_end, start_ns, end_ns};
}

static inline bool next_part(const struct replay *replay, struct parts *parts) {
    if (parts->next == replay->ranges_end || parts->next->from_ns >= parts->end_ns)
        return false;
    parts->from_ns = MAX(parts->start_ns, parts->next->from_ns);
    parts->to_ns = MIN(parts->end_ns, parts->next->to_ns);
    parts->next++;
    return true;
}

#define FOR_EACH_PART(part, replay, start_ns, end_ns) \
    for (struct parts(part) = parts_of(replay, start_ns, end_ns); next_part(replay, &(part));)

/* Returns the selected time. */
static G_GNUC_NO_INLINE int64_t report_running(struct replay *replay, int64_t end_ns, bool is_known) {
    const struct sched_observer *observer = &replay->observer;
    int64_t ns = 0;
    FOR_EACH_PART (part, replay, replay->running_since_ns, end_ns) {
        ns += part.to_ns - part.from_ns;
        if (observer->on_running)
            observer->on_running(observer->context, replay->running, part.from_ns, part.to_ns, is_known);
    }
    return ns;
}

/* Accounts for the CPU's time up to `time_ns`, and returns how much of it was selected. */
static inline int64_t account_running(struct replay *replay, int64_t time_ns, bool is_known, struct fast_path fast) {
    const struct sched_observer *observer = &replay->observer;
    int64_t since_ns = replay->running_since_ns, ns = time_ns - since_ns;
    if (!fast.is_unclipped)
        ns = report_running(replay, time_ns, is_known);
    else if (!fast.is_unobserved && observer->on_running && ns)
        observer->on_running(observer->context, replay->running, since_ns, time_ns, is_known);
    if (replay->running)
        replay->running->ns[ACTIVITY_RUNNING] += ns;
    replay->running_since_ns = time_ns;
    return ns;
}

static inline void set_running(struct replay *replay, struct task_sched_stats *next, int64_t time_ns,
                               struct fast_path fast) {
    account_running(replay, time_ns, true, fast);
    replay->running = next;
    if (next)
        next->offcpu->task = NULL;
}

static inline void report_queued(struct replay *replay, const struct offcpu_state *offcpu, int64_t end_ns) {
    const struct sched_observer *observer = &replay->observer;
    if (observer->on_queued)
        FOR_EACH_PART (part, replay, MAX(offcpu->woken_ns, offcpu->arrived_ns), end_ns)
            observer->on_queued(observer->context, offcpu->task, part.from_ns, part.to_ns, offcpu->throttled);
}

static G_GNUC_NO_INLINE void charge_clipped_offcpu(struct replay *replay, struct offcpu_state offcpu, int64_t end_ns,
                                                   uint32_t waker_kind, uint32_t waker) {
    const struct sched_observer *observer = &replay->observer;
    struct blocked_interval wait = {offcpu.left_ns, MIN(offcpu.woken_ns, end_ns), waker_kind, .is_first_part = true,
                                    .resumed_ns = end_ns};
    FOR_EACH_PART (part, replay, wait.woken_ns, end_ns)
        offcpu.task->ns[ACTIVITY_WAITING] += part.to_ns - part.from_ns;
    report_queued(replay, &offcpu, end_ns);
    FOR_EACH_PART (part, replay, wait.left_ns, wait.woken_ns) {
        offcpu.task->ns[ACTIVITY_BLOCKED] += part.to_ns - part.from_ns;
        if (!observer->on_blocked)
            continue;
        wait.waker = cursor_ref_with_id(replay->cursor, waker);
        observer->on_blocked(observer->context, offcpu.task, part.from_ns, part.to_ns, &wait);
        wait.is_first_part = false;
    }
}

static inline void charge_offcpu(struct replay *replay, struct offcpu_state offcpu, int64_t end_ns,
                                 struct coded_waker waker, struct fast_path fast) {
    if (!fast.is_unclipped) {
        charge_clipped_offcpu(replay, offcpu, end_ns, waker.kind, waker.task);
        return;
    }
    offcpu.task->ns[ACTIVITY_BLOCKED] += offcpu.woken_ns - offcpu.left_ns;
    offcpu.task->ns[ACTIVITY_WAITING] += end_ns - offcpu.woken_ns;
    if (fast.is_unobserved)
        return;
    const struct sched_observer *observer = &replay->observer;
    int64_t queued_ns = MAX(offcpu.woken_ns, offcpu.arrived_ns);
    if (observer->on_queued && queued_ns < end_ns)
        observer->on_queued(observer->context, offcpu.task, queued_ns, end_ns, offcpu.throttled);
    if (observer->on_blocked && offcpu.left_ns < offcpu.woken_ns)
        observer->on_blocked(observer->context, offcpu.task, offcpu.left_ns, offcpu.woken_ns,
                             &(struct blocked_interval){offcpu.left_ns, offcpu.woken_ns, waker.kind,
                                                        cursor_ref_with_id(replay->cursor, waker.task), true, end_ns});
}

static inline struct offcpu_state offcpu_from(struct task_sched_stats *task, int64_t blocked_ns, int64_t waiting_ns,
                                              int64_t time_ns) {
    return (struct offcpu_state){task, time_ns - waiting_ns - blocked_ns, time_ns - waiting_ns};
}

static inline void report_event(struct replay *replay, struct task_sched_stats *task, int64_t *counter) {
    if (!is_inside(replay))
        return;
    if (counter)
        ++*counter;
    if (replay->observer.on_event)
        replay->observer.on_event(replay->observer.context, task, &replay->cursor->record);
}

/* The kernel did not report when the time slice ended, so this time counts as no task's running time. */
static G_GNUC_NO_INLINE void skip_unseen_slice(struct replay *replay, const struct task_sched_stats *next) {
    bool matters = (replay->running && replay->running->ref->selected) || (next && next->ref->selected);
    replay->running = NULL;
    int64_t ns = account_running(replay, replay->cursor->record.time_ns, false, SLOW_PATH);
    if (matters && is_inside(replay)) {
        replay->unseen_switches++;
        replay->unseen_ns += ns;
    }
}

static inline void switch_out(struct replay *replay, struct task_sched_stats *task, const struct coded_record *coded,
                              int64_t time_ns, struct fast_path fast) {
    const struct sched_observer *observer = &replay->observer;
    if (fast.is_unclipped || is_inside(replay)) {
        task->voluntary += coded->voluntary;
        task->involuntary += !coded->voluntary;
        if (!fast.is_unobserved && observer->on_event) {
            struct record *record = &replay->cursor->record;
            record->type = RECORD_SWITCH;
            record->context_switch.state = coded->state;
            record->context_switch.voluntary = coded->voluntary;
            observer->on_event(observer->context, task, record);
        }
        if (task->has_histograms && task->slice_start_ns >= replay->cursor->contiguous_ns)
            sparse_histogram_add(&task->histograms.slice, time_ns - task->slice_start_ns);
    }
    *task->offcpu = (struct offcpu_state){coded->state == STATE_DEAD ? NULL : task, time_ns,
                                          task_state_is_runnable(coded->state) ? time_ns : INT64_MAX, 0,
                                          coded->state == STATE_THROTTLED};
}

static inline void apply_switch(struct replay *replay, const struct coded_record *coded, int64_t time_ns,
                                struct fast_path fast) {
    struct task_sched_stats *task = task_with_id(replay, coded->task), *next = task_with_id(replay, coded->next);
    if (!fast.is_unclipped && coded->state == STATE_UNSEEN)
        skip_unseen_slice(replay, next);
    else if (task)
        switch_out(replay, task, coded, time_ns, fast);
    bool was_here = next && next->offcpu->task;
    set_running(replay, next, time_ns, fast);
    if (!next)
        return;
    struct offcpu_state offcpu = offcpu_from(next, coded->offcpu.blocked_ns, coded->offcpu.waiting_ns, time_ns);
    offcpu.arrived_ns = was_here ? next->offcpu->arrived_ns : 0;
    offcpu.throttled = was_here && next->offcpu->throttled;
    charge_offcpu(replay, offcpu, time_ns, coded->offcpu.waker, fast);
    next->slice_start_ns = time_ns;
    if (next->has_histograms && (fast.is_unclipped || is_inside(replay)))
        sparse_histogram_add(&next->histograms.delay, coded->offcpu.waiting_ns);
}

static inline bool is_unclipped_switch(const struct replay *replay, const struct coded_record *coded, int64_t time_ns) {
    const struct coded_offcpu_times *offcpu = &coded->offcpu;
    return coded->state != STATE_UNSEEN && (offcpu->blocked_ns | offcpu->waiting_ns) >= 0 &&
           is_unclipped(replay, replay->running_since_ns, time_ns) &&
           time_ns - offcpu->waiting_ns - offcpu->blocked_ns >= replay->unclipped_from_ns;
}

/* Each block also opens with RUNNING and OFF_CPU records, which then repeat the known state. */
static inline void apply_running(struct replay *replay, struct task_sched_stats *task, int64_t time_ns) {
    if (task)
        task->slice_start_ns =
            replay->running && replay->running->offcpu == task->offcpu ? replay->running->slice_start_ns : 0;
    set_running(replay, task, time_ns, SLOW_PATH);
}

static inline void apply_off_cpu(struct task_sched_stats *task, const struct record *record) {
    struct offcpu_state earlier = *task->offcpu;
    *task->offcpu =
        offcpu_from(task, record->off_cpu.offcpu.blocked_ns, record->off_cpu.offcpu.waiting_ns, record->time_ns);
    task->offcpu->woken_ns = record->off_cpu.runnable ? task->offcpu->woken_ns : INT64_MAX;
    task->offcpu->arrived_ns = earlier.task ? earlier.arrived_ns : record->time_ns;
    task->offcpu->throttled = earlier.task && earlier.throttled;
}

static inline void apply_left(struct replay *replay, struct task_sched_stats *task, int64_t time_ns) {
    account_running(replay, time_ns, true, SLOW_PATH);
    report_event(replay, task, NULL);
    if (task->offcpu->task)
        report_queued(replay, task->offcpu, time_ns);
    task->offcpu->task = NULL;
}

static inline void apply_wakeup(struct replay *replay, struct task_sched_stats *task, int64_t time_ns) {
    if (!task)
        return;
    struct offcpu_state *offcpu = task->offcpu;
    if (offcpu->task)
        offcpu->woken_ns = MIN(offcpu->woken_ns, time_ns);
    else if (!replay->running || replay->running->offcpu != offcpu)
        *offcpu =
            (struct offcpu_state){task, task->ref->info->start_ns + replay->cursor->segment_range->shift_ns, time_ns};
}

static G_GNUC_NO_INLINE void apply_any_switch(struct replay *replay, struct coded_record coded) {
    apply_switch(replay, &coded, replay->cursor->record.time_ns, SLOW_PATH);
}

/* Counts and running time belong to the moment of the record, so that adjacent windows add up. Blocked time comes
 * first. */
static void apply_totals(struct replay *replay, struct task_sched_stats *task, const struct record *record) {
    int64_t active_ns = record->totals.running_ns + record->totals.waiting_ns;
    FOR_EACH_PART (part, replay, record->time_ns - record->duration_ns, record->time_ns - active_ns)
        task->ns[ACTIVITY_BLOCKED] += part.to_ns - part.from_ns;
    if (record->duration_ns)
        *task->offcpu =
            (struct offcpu_state){2 * active_ns < record->duration_ns ? task : NULL, record->time_ns, INT64_MAX};
    if (!is_inside(replay))
        return;
    task->voluntary += (int64_t)record->totals.voluntary;
    task->involuntary += (int64_t)record->totals.involuntary;
    task->migrations += (int64_t)record->totals.migrations;
    task->ns[ACTIVITY_RUNNING] = sum_saturated(task->ns[ACTIVITY_RUNNING], record->totals.running_ns);
    task->ns[ACTIVITY_WAITING] = sum_saturated(task->ns[ACTIVITY_WAITING], record->totals.waiting_ns);
    report_event(replay, task, NULL);
}

static void apply_other(struct replay *replay, const struct record *record) {
    struct task_sched_stats *task = task_with_id(replay, record->task ? (uint32_t)record->task->entry.id : 0);
    if (record->type == RECORD_RUNNING) {
        apply_running(replay, task, record->time_ns);
    } else if (record->type == RECORD_INTERRUPT || record->type == RECORD_FREQUENCY) {
        report_event(replay, replay->running, NULL);
    } else if (!task) {
        return;
    } else if (record->type == RECORD_OFF_CPU) {
        apply_off_cpu(task, record);
    } else if (record->type == RECORD_LEFT) {
        apply_left(replay, task, record->time_ns);
    } else if (record->type == RECORD_TOTALS) {
        apply_totals(replay, task, record);
    } else if (record->type == RECORD_MIGRATE) {
        report_event(replay, task, &task->migrations);
    }
}

static void close_intervals(struct replay *replay) {
    set_running(replay, NULL, replay->cursor->covered_ns, SLOW_PATH);
    for (unsigned i = 0; i < replay->tasks->len; i++) {
        struct offcpu_state *offcpu = ((struct task_sched_stats *)replay->tasks->pdata[i])->offcpu;
        if (offcpu->task)
            charge_clipped_offcpu(replay, *offcpu, replay->cursor->covered_ns, WAKER_NONE, 0);
        offcpu->task = NULL;
    }
}

void task_sched_stats_clear(struct task_sched_stats *task) {
    g_clear_pointer(&task->data, g_free);
    sparse_histogram_clear(&task->histograms.delay);
    sparse_histogram_clear(&task->histograms.slice);
}

static void stats_free(void *task) {
    task_sched_stats_clear(task);
    g_free(task);
}

/* The selected ranges on the time axis. Without a run, the cursor itself keeps to the selected time. */
static GArray *ranges_on_axis(const struct query_plan *plan) {
    GArray *ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
    int64_t shift_ns = plan_run_shift(plan);
    for (unsigned i = 0; plan->run && i < plan->ranges->len; i++) {
        struct range range = g_array_index(plan->ranges, struct range, i);
        range =
            (struct range){MAX(range.from_ns + shift_ns, plan->start_ns), MIN(range.to_ns + shift_ns, plan->end_ns)};
        if (range.from_ns < range.to_ns)
            g_array_append_val(ranges, range);
    }
    if (!ranges->len)
        g_array_append_vals(ranges, &(struct range){-FAR_NS, plan->run ? -FAR_NS : FAR_NS}, 1);
    return ranges;
}

/* Takes the step that the cursor's fast path cannot. Returns 1 for a switch or a wake-up, which it leaves to the
 * caller, 0 for anything else, and -1 if the replay is over. */
static G_GNUC_NO_INLINE int take_slow_step(struct replay *replay) {
    const struct record *record = &replay->cursor->record;
    enum cursor_step step = cursor_next(replay->cursor);
    set_current_range(replay, replay->current);
    if (step == CURSOR_RECORD && (record->type == RECORD_SWITCH || record->type == RECORD_WAKEUP))
        return 1;
    if (step == CURSOR_RECORD)
        apply_other(replay, record);
    else if (step == CURSOR_SEGMENT_END)
        replay->id_limit = 0;
    else if (step == CURSOR_END)
        return -1;
    else
        close_intervals(replay);
    return 0;
}

static inline void read_records(struct replay *replay, bool is_unobserved) {
    struct cursor *cursor = replay->cursor;
    for (;;) {
        struct coded_record coded = {0};
        if (G_UNLIKELY(!cursor_next_coded(cursor, &coded))) {
            int r = take_slow_step(replay);
            if (r < 0)
                return;
            if (r == 0)
                continue;
            coded = cursor->decoder.coded;
        }
        int64_t time_ns = cursor->record.time_ns;
        if (coded.type == RECORD_WAKEUP)
            apply_wakeup(replay, task_with_id(replay, coded.task), time_ns);
        else if (G_LIKELY(is_unclipped_switch(replay, &coded, time_ns)))
            apply_switch(replay, &coded, time_ns, (struct fast_path){true, is_unobserved});
        else
            apply_any_switch(replay, coded);
    }
}

/* Flattened, since the compiler would not inline the steps that every switch takes. */
static __attribute__((flatten)) G_GNUC_NO_INLINE void read_all(struct replay *replay) {
    const struct sched_observer *observer = &replay->observer;
    set_current_range(replay, replay->current);
    if (observer->on_running || observer->on_event || observer->on_queued || observer->on_blocked)
        read_records(replay, false);
    else
        read_records(replay, true);
}

void task_sched_stats_add(struct task_sched_stats *into, const struct task_sched_stats *from) {
    into->voluntary += from->voluntary;
    into->involuntary += from->involuntary;
    into->migrations += from->migrations;
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
        into->ns[activity] += from->ns[activity];
    sparse_histogram_merge(&into->histograms.delay, &from->histograms.delay);
    sparse_histogram_merge(&into->histograms.slice, &from->histograms.slice);
}

GPtrArray *sched_replay(struct query_plan *plan, const struct shard *shard, const struct sched_observer *observer) {
    g_autoptr(cursor) cursor = cursor_new_whole(plan, shard, RING_SCHED);
    g_autoptr(GArray) ranges = ranges_on_axis(plan);
    g_autoptr(GHashTable) by_ref = g_hash_table_new(NULL, NULL), offcpu_by_thread = g_hash_table_new(NULL, NULL);
    struct range *first = (void *)ranges->data;
    struct replay replay = {cursor,
                            *observer,
                            g_ptr_array_new_with_free_func(stats_free),
                            .by_ref = by_ref,
                            .offcpu_by_thread = offcpu_by_thread,
                            .ranges = first,
                            .ranges_end = first + ranges->len,
                            .current = first};
    read_all(&replay);
    g_free(replay.by_id);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&plan->mutex);
    if (replay.unseen_switches) {
        row_add(plan->answer->quality, "unseen_switches", replay.unseen_switches);
        row_add(plan->answer->quality, "unseen_ns", replay.unseen_ns);
    }
    return replay.tasks;
}
