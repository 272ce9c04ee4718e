#include "query/sched/time_accounting.h"

#include "base/lower_bound.h"
#include "query/sched/offcpu_stacks.h"

/* A wait is charged to the time slices that it spans. If it spans more than this many, the oldest are not charged. */
enum {
    TIMESLICES_KEPT = 1 << 16
};

/* Leaving the deepest idle state takes less. A longer wait for an idle CPU is due to the hypervisor or a CPU quota. */
#define WAKEUP_MAX_NS NS_PER_MS

struct timeslice {
    const struct task_ref *holder; /* NULL for idle */
    bool is_known;
    int64_t start_ns, end_ns;
    int64_t uncharged_until_ns; /* no wait has been charged for the part before this */
};

/* The state of one shard's replay. It has its own copy of the spans, which is merged at the end. */
struct shard_accounting {
    const struct query_plan *plan;
    uint32_t cpu;
    struct timeslice *timeslices;
    uint64_t timeslice_count;
    struct iteration_span *spans, *spans_end;
    struct iteration_span *current; /* the span that was last looked up */
    unsigned last_cause;            /* the index of the cause that was last charged, in any span */
    const struct task_ref *waiter;  /* whose wait is being charged */
};

/* Caches the index of a task's thread_times in one span. */
struct lookup_hint {
    const struct iteration_span *span;
    unsigned position;
};

bool task_is_ringside(const struct task_info *task) {
    const char *name = task->process_comm ?: task->comm ?: "";
    return g_str_equal(name, "ringsided") || g_str_equal(name, "ringside");
}

static void span_clear(void *pointer) {
    struct iteration_span *span = pointer;
    g_array_unref(span->causes);
    g_array_unref(span->threads);
    g_array_unref(span->outsiders);
    u128_map_clear(&span->outsider_numbers);
    g_array_unref(span->cpu_times);
    u128_map_clear(&span->cpu_numbers);
    u128_map_clear(&span->cause_numbers);
    u128_map_clear(&span->thread_numbers);
}

struct time_accounting *time_accounting_new(void) {
    struct time_accounting accounting = {g_array_new(FALSE, FALSE, sizeof(struct iteration_span)),
                                         g_hash_table_new(NULL, NULL)};
    g_array_set_clear_func(accounting.spans, span_clear);
    return g_memdup2(&accounting, sizeof accounting);
}

void time_accounting_free(struct time_accounting *accounting) {
    if (!accounting)
        return;
    g_array_unref(accounting->spans);
    g_hash_table_unref(accounting->processes);
    g_free(accounting);
}

void time_accounting_add_span(struct time_accounting *accounting, int64_t start_ns, int64_t end_ns, int64_t began_ns) {
    struct iteration_span span = {start_ns, end_ns, .first_ns = end_ns, .last_ns = start_ns, .began_ns = began_ns};
    span.causes = g_array_new(FALSE, FALSE, sizeof(struct cause));
    span.threads = g_array_new(FALSE, FALSE, sizeof(struct thread_times));
    span.outsiders = g_array_new(FALSE, FALSE, sizeof(struct outsider));
    span.cpu_times = g_array_new(FALSE, FALSE, sizeof(struct cpu_times));
    g_array_append_val(accounting->spans, span);
}

/* The first span that ends after a time, or one past the last. */
static G_GNUC_NO_INLINE struct iteration_span *seek_span(struct shard_accounting *account, int64_t time_ns) {
    struct iteration_span *all = account->spans;
    struct iteration_span *found =
        all + COUNT_LEADING(at, (unsigned)(account->spans_end - all), all[at].end_ns <= time_ns);
    account->current = MIN(found, account->spans_end - 1);
    return found;
}

static bool is_in_current_span(const struct shard_accounting *account, int64_t start_ns, int64_t end_ns) {
    return G_LIKELY(start_ns >= account->current->start_ns && end_ns <= account->current->end_ns);
}

#define FOR_EACH_SPAN(each, account, from_ns, to_ns)                                                                 \
    for (struct iteration_span * (each) =                                                                            \
             is_in_current_span(account, from_ns, (from_ns) + 1) ? (account)->current : seek_span(account, from_ns); \
         (each) < (account)->spans_end && (each)->start_ns < (to_ns); (each)++)

static int64_t overlap(const struct iteration_span *span, int64_t start_ns, int64_t end_ns) {
    return MIN(end_ns, span->end_ns) - MAX(start_ns, span->start_ns);
}

static struct thread_times *times_of(struct iteration_span *span, const struct task_ref *ref) {
    uint32_t *number = u128_map_at(&span->thread_numbers, ref->identities[IDENTITY_THREAD]->number, 0);
    *number = *number ?: g_array_append_vals(span->threads, &(struct thread_times){ref}, 1)->len;
    return &g_array_index(span->threads, struct thread_times, *number - 1);
}

static void move_hint(struct iteration_span *span, struct task_sched_stats *task) {
    const struct thread_times *times = times_of(span, task->ref);
    struct lookup_hint *hint = task->data = task->data ?: g_new(struct lookup_hint, 1);
    *hint = (struct lookup_hint){span, (unsigned)(times - (struct thread_times *)(void *)span->threads->data)};
}

static bool is_hinted(const struct task_sched_stats *task, const struct iteration_span *span) {
    return G_LIKELY(task->data && ((const struct lookup_hint *)task->data)->span == span);
}

static void add_time_within(struct iteration_span *span, struct task_sched_stats *task, enum time_kind kind,
                            int64_t start_ns, int64_t end_ns) {
    g_array_index(span->threads, struct thread_times, ((struct lookup_hint *)task->data)->position).ns[kind] +=
        end_ns - start_ns;
    span->first_ns = MIN(span->first_ns, start_ns);
    span->last_ns = MAX(span->last_ns, end_ns);
}

static G_GNUC_NO_INLINE void add_time_across_spans(struct shard_accounting *account, struct task_sched_stats *task,
                                                   enum time_kind kind, int64_t start_ns, int64_t end_ns) {
    FOR_EACH_SPAN (span, account, start_ns, end_ns) {
        move_hint(span, task);
        add_time_within(span, task, kind, MAX(start_ns, span->start_ns), MIN(end_ns, span->end_ns));
    }
}

static void add_time(struct shard_accounting *account, struct task_sched_stats *task, enum time_kind kind,
                     int64_t start_ns, int64_t end_ns) {
    if (is_in_current_span(account, start_ns, end_ns) && is_hinted(task, account->current))
        add_time_within(account->current, task, kind, start_ns, end_ns);
    else
        add_time_across_spans(account, task, kind, start_ns, end_ns);
}

/* Returns the cause's index. */
static unsigned add_cause(struct iteration_span *span, struct cause cause) {
    uint64_t who = cause.holder ? cause.holder->identities[IDENTITY_IMAGE]->number : (uintptr_t)cause.name;
    uint32_t *number = u128_map_at(&span->cause_numbers, (uint64_t)cause.cpu << 32 | cause.kind, who);
    if (*number)
        g_array_index(span->causes, struct cause, *number - 1).lost_ns += cause.lost_ns;
    else
        *number = g_array_append_val(span->causes, cause)->len;
    return *number - 1;
}

/* Ties go to the earlier pause, so that the order in which shards are read does not matter. */
static bool is_longer(const struct pause *a, const struct pause *b) {
    return a->duration_ns > b->duration_ns || (a->duration_ns == b->duration_ns && a->start_ns < b->start_ns);
}

static G_GNUC_NO_INLINE void add_pause(struct iteration_span *span, struct pause pause) {
    for (int i = 0; i < PAUSES_KEPT && is_longer(&pause, &span->pauses[PAUSES_KEPT - 1]); i++) {
        if (is_longer(&pause, &span->pauses[i])) {
            struct pause shorter = span->pauses[i];
            span->pauses[i] = pause;
            pause = shorter;
        }
    }
}

/* A shard's copy of a span has an entry for each task ref, and the merged span one for each name. */
static struct outsider *outsider_of(struct iteration_span *span, const struct task_ref *ref, const char *name) {
    uint32_t *number = u128_map_at(&span->outsider_numbers, (uintptr_t)name ?: (uintptr_t)ref, 0);
    *number = *number ?: g_array_append_vals(span->outsiders, &(struct outsider){name, ref}, 1)->len;
    return &g_array_index(span->outsiders, struct outsider, *number - 1);
}

static G_GNUC_NO_INLINE void add_others_time(struct shard_accounting *account, const struct task_ref *ref,
                                             int64_t start_ns, int64_t end_ns) {
    FOR_EACH_SPAN (span, account, start_ns, end_ns) {
        span->others_ns += overlap(span, start_ns, end_ns);
        outsider_of(span, ref, NULL)->running_ns += overlap(span, start_ns, end_ns);
    }
}

/* on_running, on_queued and on_blocked run at every switch. Without `flatten`, their helpers are not inlined. */
static __attribute__((flatten)) void on_running(void *context, struct task_sched_stats *task, int64_t start_ns,
                                                int64_t end_ns, bool is_known) {
    struct shard_accounting *account = context;
    account->timeslices[account->timeslice_count++ % TIMESLICES_KEPT] =
        (struct timeslice){task ? task->ref : NULL, is_known, start_ns, end_ns, end_ns};
    if (task && task->ref->selected)
        add_time(account, task, TIME_RUNNING, start_ns, end_ns);
    else if (task)
        add_others_time(account, task->ref, start_ns, end_ns);
}

bool iteration_span_is_leftover(const struct iteration_span *span, const struct task_info *task) {
    return task->process_start_ns < span->began_ns && !task->inexact_start && task->runs[0];
}

/* Why `account->waiter` waited for `ns` during a time slice. */
static struct cause cause_of(const struct shard_accounting *account, const struct iteration_span *span,
                             const struct timeslice *timeslice, bool throttled, int64_t ns) {
    const struct task_ref *holder = timeslice->holder;
    if (throttled)
        return (struct cause){CAUSE_THROTTLED, account->cpu};
    if (!holder)
        return (struct cause){!timeslice->is_known ? CAUSE_UNSEEN
                              : ns > WAKEUP_MAX_NS ? CAUSE_LATE_WAKEUP
                                                   : CAUSE_WAKEUP,
                              account->cpu};
    if (holder->selected &&
        (!iteration_span_is_leftover(span, holder->info) || iteration_span_is_leftover(span, account->waiter->info)))
        return (struct cause){CAUSE_OWN_THREADS, account->cpu};
    return (struct cause){task_is_ringside(holder->info) ? CAUSE_RINGSIDE : CAUSE_PREEMPTED, account->cpu, holder};
}

static G_GNUC_NO_INLINE void charge_across_spans(struct shard_accounting *account, const struct timeslice *timeslice,
                                                 bool throttled, int64_t start_ns, int64_t end_ns) {
    FOR_EACH_SPAN (span, account, start_ns, end_ns) {
        struct cause cause = cause_of(account, span, timeslice, throttled, end_ns - start_ns);
        cause.lost_ns = overlap(span, start_ns, end_ns);
        account->last_cause = add_cause(span, cause);
    }
}

/* The cause that was last charged, if it is also this time slice's cause in the current span; else NULL. */
static struct cause *repeated_cause(const struct shard_accounting *account, const struct timeslice *timeslice,
                                    bool throttled, int64_t ns) {
    const GArray *causes = account->current->causes;
    struct cause cause = cause_of(account, account->current, timeslice, throttled, ns);
    struct cause *last =
        account->last_cause < causes->len ? &g_array_index(causes, struct cause, account->last_cause) : NULL;
    return last && last->kind == cause.kind && last->holder == cause.holder ? last : NULL;
}

static void charge_timeslice(struct shard_accounting *account, const struct timeslice *timeslice, bool throttled,
                             int64_t start_ns, int64_t end_ns) {
    struct cause *cause = repeated_cause(account, timeslice, throttled, end_ns - start_ns);
    if (cause && is_in_current_span(account, start_ns, end_ns))
        cause->lost_ns += end_ns - start_ns;
    else
        charge_across_spans(account, timeslice, throttled, start_ns, end_ns);
}

/* Returns the time slice that took most of the wait, or NULL. *ret_ns is that slice's length from the wait's start. */
static const struct timeslice *charge_timeslices(struct shard_accounting *account, int64_t start_ns, int64_t end_ns,
                                                 bool throttled, int64_t *ret_ns) {
    const struct timeslice *largest = NULL;
    int64_t largest_ns = 0;
    for (uint64_t at = account->timeslice_count, first = at - MIN(at, TIMESLICES_KEPT); at-- > first;) {
        struct timeslice *timeslice = &account->timeslices[at % TIMESLICES_KEPT];
        if (timeslice->end_ns <= start_ns)
            break;
        if (timeslice->start_ns >= end_ns)
            continue;
        int64_t from_ns = MAX(start_ns, timeslice->start_ns), to_ns = MIN(end_ns, timeslice->uncharged_until_ns);
        timeslice->uncharged_until_ns = MIN(from_ns, timeslice->uncharged_until_ns);
        if (from_ns < to_ns)
            charge_timeslice(account, timeslice, throttled, from_ns, to_ns);
        largest = timeslice->end_ns - from_ns > largest_ns ? timeslice : largest;
        largest_ns = MAX(timeslice->end_ns - from_ns, largest_ns);
    }
    *ret_ns = largest_ns;
    return largest;
}

/* Whether a wait lies in the current span, and is too short to be one of its pauses. */
static bool is_short_wait(const struct shard_accounting *account, int64_t start_ns, int64_t end_ns) {
    return is_in_current_span(account, start_ns, end_ns) &&
           end_ns - start_ns < account->current->pauses[PAUSES_KEPT - 1].duration_ns;
}

static G_GNUC_NO_INLINE __attribute__((flatten)) void charge_wait(struct shard_accounting *account,
                                                                  struct task_sched_stats *task, int64_t start_ns,
                                                                  int64_t end_ns, bool throttled) {
    int64_t largest_ns = 0;
    const struct timeslice *largest = charge_timeslices(account, start_ns, end_ns, throttled, &largest_ns);
    add_time(account, task, TIME_WAITING, start_ns, end_ns);
    if (is_short_wait(account, start_ns, end_ns))
        return;
    FOR_EACH_SPAN (span, account, start_ns, end_ns) {
        struct cause cause = largest ? cause_of(account, span, largest, throttled, largest_ns)
                                     : (struct cause){CAUSE_UNSEEN, account->cpu};
        cause.lost_ns = largest_ns;
        add_pause(span,
                  (struct pause){MAX(start_ns, span->start_ns), overlap(span, start_ns, end_ns), task->ref, cause});
    }
}

static __attribute__((flatten)) void on_queued(void *context, struct task_sched_stats *task, int64_t start_ns,
                                               int64_t end_ns, bool throttled) {
    struct shard_accounting *account = context;
    if (!task->ref->selected)
        return;
    account->waiter = task->ref;
    /* Fast path for high switch rates: most waits lie at the end of the last time slice, and repeat the last cause. */
    struct timeslice *timeslice = &account->timeslices[(account->timeslice_count - 1) % TIMESLICES_KEPT];
    bool ends_timeslice =
        account->timeslice_count && start_ns >= timeslice->start_ns && end_ns == timeslice->uncharged_until_ns;
    struct cause *cause = ends_timeslice ? repeated_cause(account, timeslice, throttled, end_ns - start_ns) : NULL;
    if (!cause || !is_short_wait(account, start_ns, end_ns)) {
        charge_wait(account, task, start_ns, end_ns, throttled);
        return;
    }
    cause->lost_ns += end_ns - start_ns;
    timeslice->uncharged_until_ns = start_ns;
    add_time(account, task, TIME_WAITING, start_ns, end_ns);
}

static G_GNUC_NO_INLINE void note_wait(struct shard_accounting *account, const struct task_ref *ref, int64_t start_ns,
                                       int64_t end_ns, const struct blocked_interval *wait) {
    int64_t ns = end_ns - start_ns;
    if (ref->selected && !(wait->waker && wait->waker->selected))
        FOR_EACH_SPAN (span, account, start_ns, end_ns)
            span->external_waits_ns += MIN(end_ns, span->end_ns) - MAX(start_ns, span->start_ns);
    FOR_EACH_SPAN (span, account, wait->woken_ns, wait->woken_ns + 1) {
        if (ref->selected && ns >= LONG_WAIT_NS && wait->waker_kind != WAKER_TIMER &&
            2 * ns < span->end_ns - span->start_ns)
            span->long_waits_ns += ns;
        if (!wait->waker || wait->waker->selected == ref->selected)
            continue;
        struct outsider *outsider = outsider_of(span, ref->selected ? wait->waker : ref, NULL);
        ++*(ref->selected ? &outsider->wakes : &outsider->woken);
    }
}

static __attribute__((flatten)) void on_blocked(void *context, struct task_sched_stats *task, int64_t start_ns,
                                                int64_t end_ns, const struct blocked_interval *wait) {
    if (G_UNLIKELY(end_ns - start_ns >= LONG_WAIT_NS || (wait->waker && wait->waker->selected) != task->ref->selected))
        note_wait(context, task->ref, start_ns, end_ns, wait);
    if (task->ref->selected)
        add_time(context, task, TIME_BLOCKED, start_ns, end_ns);
}

static bool is_recorded(const struct query_plan *plan, uint32_t cpu) {
    unsigned found = COUNT_LEADING(at, plan->shard_count, plan->shards[at].cpu < cpu);
    return found < plan->shard_count && plan->shards[found].cpu == cpu;
}

static void note_movement(const struct shard_accounting *account, struct thread_times *times,
                          const struct record *record) {
    bool has_arrived = record->type == RECORD_MIGRATE;
    times->migrations += has_arrived;
    times->net_departures += record->type == RECORD_LEFT ? 1 : -has_arrived;
    times->came_from_unrecorded |= has_arrived && !is_recorded(account->plan, record->migrate.from_cpu);
    times->exit_ns = record->type == RECORD_SWITCH ? record->time_ns : times->exit_ns;
}

static G_GNUC_NO_INLINE void note_event(struct shard_accounting *account, struct task_sched_stats *task,
                                        const struct record *record) {
    bool is_interrupt = record->type == RECORD_INTERRUPT && record->interrupt.kind != INTERRUPT_OWN_SOFT;
    bool is_movement = record->type == RECORD_MIGRATE || record->type == RECORD_LEFT ||
                       (record->type == RECORD_SWITCH && record->context_switch.state == STATE_DEAD);
    if (!task || !task->ref->selected || (!is_interrupt && !is_movement))
        return;
    FOR_EACH_SPAN (span, account, record->time_ns, record->time_ns + 1) {
        struct thread_times *times = times_of(span, task->ref);
        if (is_movement) {
            note_movement(account, times, record);
            continue;
        }
        /* Steal is noticed at the next timer, and may be from before the task got the CPU. */
        bool is_steal = record->interrupt.kind == INTERRUPT_STEAL;
        bool is_estimate = record->interrupt.kind == INTERRUPT_TRACING;
        int64_t ns = is_steal ? MIN(record->duration_ns, record->time_ns - MAX(task->slice_start_ns, span->start_ns))
                              : record->duration_ns;
        struct cause cause = {is_steal                                                     ? CAUSE_STEAL
                              : record->interrupt.kind == INTERRUPT_SAMPLER || is_estimate ? CAUSE_SAMPLER
                                                                                           : CAUSE_INTERRUPT,
                              account->cpu, .lost_ns = ns};
        cause.name = cause.kind == CAUSE_INTERRUPT ? g_intern_string(interrupt_name(record)) : NULL;
        times->ns[is_steal ? TIME_STOLEN : TIME_INTERRUPTED] += ns;
        times->ns[TIME_RUNNING] -= ns;
        add_cause(span, cause);
        if (ns > 2 * INTERRUPT_RECORD_NS && !is_estimate)
            add_pause(span, (struct pause){record->time_ns - ns, ns, task->ref, cause});
    }
}

static void on_event(void *account, struct task_sched_stats *task, const struct record *record) {
    if (record->type != RECORD_SWITCH || record->context_switch.state == STATE_DEAD)
        note_event(account, task, record);
}

void thread_times_add(struct thread_times *sum, const struct thread_times *times) {
    for (enum time_kind kind = 0; kind < TIME_KIND_COUNT; kind++)
        sum->ns[kind] += times->ns[kind];
    sum->migrations += times->migrations;
    sum->net_departures += times->net_departures;
    sum->came_from_unrecorded |= times->came_from_unrecorded;
    sum->exit_ns = MAX(sum->exit_ns, times->exit_ns);
}

static void merge_span(struct iteration_span *into, const struct iteration_span *from, uint32_t cpu) {
    int64_t running_ns = 0;
    into->first_ns = MIN(into->first_ns, from->first_ns);
    into->last_ns = MAX(into->last_ns, from->last_ns);
    for (unsigned i = 0; i < from->causes->len; i++)
        add_cause(into, g_array_index(from->causes, struct cause, i));
    for (unsigned i = 0; i < from->threads->len; i++) {
        const struct thread_times *times = &g_array_index(from->threads, struct thread_times, i);
        thread_times_add(times_of(into, times->ref), times);
        running_ns += times->ns[TIME_RUNNING];
    }
    for (const struct outsider *part = (const void *)from->outsiders->data, *end = part + from->outsiders->len;
         part < end; part++) {
        struct outsider *sum = outsider_of(into, part->ref, g_intern_string(part->ref->info->process_comm ?: part->ref->info->comm ?: ""));
        *sum =
            (struct outsider){sum->name, part->ref->info->pid < sum->ref->info->pid ? part->ref : sum->ref,
                              sum->running_ns + part->running_ns, sum->wakes + part->wakes, sum->woken + part->woken};
    }
    into->long_waits_ns += from->long_waits_ns;
    into->external_waits_ns += from->external_waits_ns;
    for (int i = 0; i < PAUSES_KEPT; i++)
        add_pause(into, from->pauses[i]);
    struct cpu_times use = {MAX(running_ns, 0), from->others_ns};
    *u128_map_at(&into->cpu_numbers, cpu, 0) = g_array_append_val(into->cpu_times, use)->len;
}

struct cpu_times iteration_span_cpu_times(const struct iteration_span *span, uint32_t cpu) {
    uint32_t number = u128_map_get(&span->cpu_numbers, cpu, 0);
    return number ? g_array_index(span->cpu_times, struct cpu_times, number - 1) : (struct cpu_times){0};
}

/* Picks one of a process's names, whatever the order in which shards finish. */
static bool names_process_better(const struct task_info *task, const struct task_info *known) {
    if (task->image_ns != known->image_ns)
        return task->image_ns > known->image_ns;
    return g_strcmp0(task->process_comm ?: task->comm, known->process_comm ?: known->comm) > 0;
}

static void read_shard(struct query_plan *plan, struct shard *shard, void *context) {
    struct time_accounting *accounting = context;
    g_autoptr(time_accounting) own = time_accounting_new();
    struct iteration_span *all = (void *)accounting->spans->data;
    for (unsigned i = 0; i < accounting->spans->len; i++)
        time_accounting_add_span(own, all[i].start_ns, all[i].end_ns, all[i].began_ns);
    g_autofree struct timeslice *timeslices = g_new(struct timeslice, TIMESLICES_KEPT);
    if (!own->spans->len)
        time_accounting_add_span(own, 0, 0, 0); /* an empty span: the replay must still report gaps */
    struct iteration_span *spans = (void *)own->spans->data;
    struct shard_accounting account = {plan, shard->cpu, timeslices, 0, spans, spans + own->spans->len, spans};
    g_autoptr(GPtrArray) tasks = sched_replay(
        plan, shard, &(struct sched_observer){on_running, on_event, on_queued, on_blocked, .context = &account});
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&plan->mutex);
    for (unsigned i = 0; i < accounting->spans->len; i++)
        merge_span(&all[i], &spans[i], shard->cpu);
    for (unsigned i = 0; i < tasks->len; i++) {
        const struct task_ref *ref = ((const struct task_sched_stats *)tasks->pdata[i])->ref;
        const struct task_ref *known = g_hash_table_lookup(accounting->processes, GUINT_TO_POINTER(ref->info->pid));
        if (!known || names_process_better(ref->info, known->info))
            g_hash_table_insert(accounting->processes, GUINT_TO_POINTER(ref->info->pid), (void *)ref);
    }
}

void time_accounting_fill(struct time_accounting *accounting, struct query_plan *plan) {
    plan_each_shard(plan, read_shard, accounting);
}

void time_accounting_add_runtimes(struct time_accounting *accounting, const struct query_plan *plan,
                                  const GArray *runtime_spans) {
    struct iteration_span *all = (void *)accounting->spans->data, *end = all + accounting->spans->len;
    for (unsigned i = 0; i < runtime_spans->len; i++) {
        const struct runtime_span *work = &g_array_index(runtime_spans, struct runtime_span, i);
        const struct task_ref *process = g_hash_table_lookup(accounting->processes, GUINT_TO_POINTER(work->pid));
        for (struct iteration_span *span =
                 all + COUNT_LEADING(at, accounting->spans->len, all[at].end_ns <= work->start_ns);
             span < end && span->start_ns < work->end_ns; span++) {
            int64_t from_ns = MAX(work->start_ns, span->start_ns),
                    selected_ns = plan_selected_ns(plan, from_ns, MIN(work->end_ns, span->end_ns));
            struct cause cause = {CAUSE_GC + work->work, .name = work->cause,
                                  .lost_ns = runtime_span_ns_in(work, from_ns, from_ns + selected_ns)};
            if (cause.lost_ns)
                add_cause(span, cause);
            if (process && cause.kind <= CAUSE_SAFEPOINT && work->count == 1)
                add_pause(span, (struct pause){from_ns, cause.lost_ns, process, cause});
        }
    }
}

const char *cause_kind_name(enum cause_kind kind) {
    static const char *const names[] = {"preempted", "interrupt",   "steal",    "throttled",    "ringside",
                                        "wake-up",   "own threads", "ringside", "wake-up",      "unseen",
                                        "gc",        "safepoint",   "compiler", "class loader", "shared cache"};
    return names[kind];
}

const char *cause_holder_name(const struct cause *cause) {
    return cause->holder ? cause->holder->info->process_comm ?: cause->holder->info->comm : NULL;
}

const struct cause *iteration_span_outside_cause(const struct iteration_span *span) {
    for (unsigned i = 0; i < span->causes->len; i++)
        if (cause_is_outside(g_array_index(span->causes, struct cause, i).kind))
            return &g_array_index(span->causes, struct cause, i);
    return NULL;
}
