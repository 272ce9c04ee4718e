#include "query/sched/time_accounting.h"

#include "base/lower_bound.h"

/* A wait is charged to the turns that it spans. Of one that spans more than this many, the start goes unseen. */
enum {
    TURNS_KEPT = 1 << 16
};

/* The deepest idle states are left sooner. A longer wait for an idle core is the hypervisor's, or a CPU quota's. */
#define WAKEUP_MAX_NS NS_PER_MS

struct turn {
    const struct actor *holder; /* NULL for idle */
    bool is_known;
    int64_t start_ns, end_ns;
    int64_t uncharged_until_ns; /* no wait has been charged for the part before this */
};

/* One shard's share of the work. It has periods of its own, which are merged at the end. */
struct clerk {
    const struct scope *scope;
    struct ledger *ledger;
    uint32_t cpu;
    struct turn *turns;
    uint64_t turn_count;
    struct period *periods, *periods_end;
    struct period *near;        /* the one that was last asked about */
    unsigned last_cause;        /* the position of the one that was last charged, in whichever period */
    const struct actor *waiter; /* whose wait is being charged */
};

/* Where a task's parts were last found. */
struct bookmark {
    const struct period *period;
    unsigned position;
};

bool task_is_ringside(const struct task_info *task) {
    const char *name = task->process_comm ?: task->comm ?: "";
    return g_str_equal(name, "ringsided") || g_str_equal(name, "ringside");
}

static void period_clear(void *pointer) {
    struct period *period = pointer;
    g_array_unref(period->causes);
    g_array_unref(period->threads);
    g_array_unref(period->core_uses);
    keymap_clear(&period->core_numbers);
    keymap_clear(&period->cause_numbers);
    keymap_clear(&period->thread_numbers);
}

struct ledger *ledger_new(void) {
    struct ledger ledger = {g_array_new(FALSE, FALSE, sizeof(struct period)), g_hash_table_new(NULL, NULL)};
    g_array_set_clear_func(ledger.periods, period_clear);
    return g_memdup2(&ledger, sizeof ledger);
}

void ledger_free(struct ledger *ledger) {
    if (!ledger)
        return;
    g_array_unref(ledger->periods);
    g_hash_table_unref(ledger->parents);
    g_free(ledger);
}

void ledger_add_period(struct ledger *ledger, int64_t start_ns, int64_t end_ns, int64_t began_ns) {
    struct period period = {start_ns,
                            end_ns,
                            end_ns,
                            start_ns,
                            g_array_new(FALSE, FALSE, sizeof(struct cause)),
                            g_array_new(FALSE, FALSE, sizeof(struct thread_parts)),
                            .core_uses = g_array_new(FALSE, FALSE, sizeof(struct core_use)),
                            .began_ns = began_ns};
    g_array_append_val(ledger->periods, period);
}

/* The first period that ends after a time, or one past the last. */
static G_GNUC_NO_INLINE struct period *seek_period(struct clerk *clerk, int64_t time_ns) {
    struct period *all = clerk->periods;
    struct period *found = all + COUNT_LEADING(at, clerk->ledger->periods->len, all[at].end_ns <= time_ns);
    clerk->near = MIN(found, clerk->periods_end - 1);
    return found;
}

static bool is_near(const struct clerk *clerk, int64_t start_ns, int64_t end_ns) {
    return G_LIKELY(start_ns >= clerk->near->start_ns && end_ns <= clerk->near->end_ns);
}

#define FOR_EACH_PERIOD(each, clerk, from_ns, to_ns)                                                    \
    for (struct period * (each) = is_near(clerk, from_ns, (from_ns) + 1) ? (clerk)->near                \
                                                                         : seek_period(clerk, from_ns); \
         (each) < (clerk)->periods_end && (each)->start_ns < (to_ns); (each)++)

static int64_t overlap(const struct period *period, int64_t start_ns, int64_t end_ns) {
    return MIN(end_ns, period->end_ns) - MAX(start_ns, period->start_ns);
}

static struct thread_parts *parts_of(struct period *period, const struct actor *actor) {
    uint32_t *number = keymap_at(&period->thread_numbers, actor->identities[IDENTITY_THREAD]->number, 0);
    *number = *number ?: g_array_append_vals(period->threads, &(struct thread_parts){actor}, 1)->len;
    return &g_array_index(period->threads, struct thread_parts, *number - 1);
}

static void move_bookmark(struct period *period, struct task_time *task) {
    const struct thread_parts *parts = parts_of(period, task->actor);
    struct bookmark *bookmark = task->data = task->data ?: g_new(struct bookmark, 1);
    *bookmark = (struct bookmark){period, (unsigned)(parts - (struct thread_parts *)(void *)period->threads->data)};
}

static bool is_bookmarked(const struct task_time *task, const struct period *period) {
    return G_LIKELY(task->data && ((const struct bookmark *)task->data)->period == period);
}

static void add_part_within(struct period *period, struct task_time *task, enum part part, int64_t start_ns,
                            int64_t end_ns) {
    g_array_index(period->threads, struct thread_parts, ((struct bookmark *)task->data)->position).ns[part] +=
        end_ns - start_ns;
    period->first_ns = MIN(period->first_ns, start_ns);
    period->last_ns = MAX(period->last_ns, end_ns);
}

static G_GNUC_NO_INLINE void spread_part(struct clerk *clerk, struct task_time *task, enum part part, int64_t start_ns,
                                         int64_t end_ns) {
    FOR_EACH_PERIOD (period, clerk, start_ns, end_ns) {
        move_bookmark(period, task);
        add_part_within(period, task, part, MAX(start_ns, period->start_ns), MIN(end_ns, period->end_ns));
    }
}

static void add_part(struct clerk *clerk, struct task_time *task, enum part part, int64_t start_ns, int64_t end_ns) {
    if (is_near(clerk, start_ns, end_ns) && is_bookmarked(task, clerk->near))
        add_part_within(clerk->near, task, part, start_ns, end_ns);
    else
        spread_part(clerk, task, part, start_ns, end_ns);
}

/* Returns its position. */
static unsigned add_cause(struct period *period, struct cause cause) {
    uint64_t who = cause.holder ? cause.holder->identities[IDENTITY_IMAGE]->number : (uintptr_t)cause.name;
    uint32_t *number = keymap_at(&period->cause_numbers, (uint64_t)cause.cpu << 32 | cause.kind, who);
    if (*number)
        g_array_index(period->causes, struct cause, *number - 1).lost_ns += cause.lost_ns;
    else
        *number = g_array_append_val(period->causes, cause)->len;
    return *number - 1;
}

/* Of two that are as long, the earlier counts, whichever shard is read first. */
static bool outranks(const struct pause *a, const struct pause *b) {
    return a->duration_ns > b->duration_ns || (a->duration_ns == b->duration_ns && a->start_ns < b->start_ns);
}

static G_GNUC_NO_INLINE void add_pause(struct period *period, struct pause pause) {
    for (int i = 0; i < PAUSES_KEPT && outranks(&pause, &period->pauses[PAUSES_KEPT - 1]); i++) {
        if (outranks(&pause, &period->pauses[i])) {
            struct pause shorter = period->pauses[i];
            period->pauses[i] = pause;
            pause = shorter;
        }
    }
}

static G_GNUC_NO_INLINE void add_others_time(struct clerk *clerk, int64_t start_ns, int64_t end_ns) {
    FOR_EACH_PERIOD (period, clerk, start_ns, end_ns)
        period->others_ns += overlap(period, start_ns, end_ns);
}

/* These three run at every switch. Left to itself, the compiler makes calls of their steps. */
static __attribute__((flatten)) void on_running(void *context, struct task_time *task, int64_t start_ns, int64_t end_ns,
                                                bool is_known) {
    struct clerk *clerk = context;
    clerk->turns[clerk->turn_count++ % TURNS_KEPT] =
        (struct turn){task ? task->actor : NULL, is_known, start_ns, end_ns, end_ns};
    if (task && task->actor->selected)
        add_part(clerk, task, PART_RUNNING, start_ns, end_ns);
    else if (task)
        add_others_time(clerk, start_ns, end_ns);
}

bool period_is_leftover(const struct period *period, const struct task_info *task) {
    return task->process_start_ns < period->began_ns && !task->inexact_start;
}

/* Why the clerk's waiter waited for so long in a turn. */
static struct cause cause_of(const struct clerk *clerk, const struct period *period, const struct turn *turn,
                             bool throttled, int64_t ns) {
    const struct actor *holder = turn->holder;
    if (throttled)
        return (struct cause){CAUSE_THROTTLED, clerk->cpu};
    if (!holder)
        return (struct cause){!turn->is_known      ? CAUSE_UNSEEN
                              : ns > WAKEUP_MAX_NS ? CAUSE_LATE_WAKEUP
                                                   : CAUSE_WAKEUP,
                              clerk->cpu};
    if (holder->selected &&
        (!period_is_leftover(period, holder->info) || period_is_leftover(period, clerk->waiter->info)))
        return (struct cause){CAUSE_OWN_THREADS, clerk->cpu};
    return (struct cause){task_is_ringside(holder->info) ? CAUSE_RINGSIDE : CAUSE_PREEMPTED, clerk->cpu, holder};
}

static G_GNUC_NO_INLINE void spread_cause(struct clerk *clerk, const struct turn *turn, bool throttled,
                                          int64_t start_ns, int64_t end_ns) {
    FOR_EACH_PERIOD (period, clerk, start_ns, end_ns) {
        struct cause cause = cause_of(clerk, period, turn, throttled, end_ns - start_ns);
        cause.lost_ns = overlap(period, start_ns, end_ns);
        clerk->last_cause = add_cause(period, cause);
    }
}

/* The cause that was last charged, if it is also the turn's in the near period. */
static struct cause *cause_again(const struct clerk *clerk, const struct turn *turn, bool throttled, int64_t ns) {
    const GArray *causes = clerk->near->causes;
    struct cause cause = cause_of(clerk, clerk->near, turn, throttled, ns);
    struct cause *last =
        clerk->last_cause < causes->len ? &g_array_index(causes, struct cause, clerk->last_cause) : NULL;
    return last && last->kind == cause.kind && last->holder == cause.holder ? last : NULL;
}

static void charge_turn(struct clerk *clerk, const struct turn *turn, bool throttled, int64_t start_ns,
                        int64_t end_ns) {
    struct cause *cause = cause_again(clerk, turn, throttled, end_ns - start_ns);
    if (cause && is_near(clerk, start_ns, end_ns))
        cause->lost_ns += end_ns - start_ns;
    else
        spread_cause(clerk, turn, throttled, start_ns, end_ns);
}

/* Returns the turn that took most of the wait, if any is known, and how long that went on for. */
static const struct turn *charge_turns(struct clerk *clerk, int64_t start_ns, int64_t end_ns, bool throttled,
                                       int64_t *ret_ns) {
    const struct turn *largest = NULL;
    int64_t largest_ns = 0;
    for (uint64_t at = clerk->turn_count, first = at - MIN(at, TURNS_KEPT); at-- > first;) {
        struct turn *turn = &clerk->turns[at % TURNS_KEPT];
        if (turn->end_ns <= start_ns)
            break;
        if (turn->start_ns >= end_ns)
            continue;
        int64_t from_ns = MAX(start_ns, turn->start_ns), to_ns = MIN(end_ns, turn->uncharged_until_ns);
        turn->uncharged_until_ns = MIN(from_ns, turn->uncharged_until_ns);
        if (from_ns < to_ns)
            charge_turn(clerk, turn, throttled, from_ns, to_ns);
        largest = turn->end_ns - from_ns > largest_ns ? turn : largest;
        largest_ns = MAX(turn->end_ns - from_ns, largest_ns);
    }
    *ret_ns = largest_ns;
    return largest;
}

/* Whether a wait lies in one period, and is not among its longest. */
static bool is_brief(const struct clerk *clerk, int64_t start_ns, int64_t end_ns) {
    return is_near(clerk, start_ns, end_ns) && end_ns - start_ns < clerk->near->pauses[PAUSES_KEPT - 1].duration_ns;
}

static G_GNUC_NO_INLINE __attribute__((flatten)) void charge_wait(struct clerk *clerk, struct task_time *task,
                                                                  int64_t start_ns, int64_t end_ns, bool throttled) {
    int64_t largest_ns = 0;
    const struct turn *largest = charge_turns(clerk, start_ns, end_ns, throttled, &largest_ns);
    add_part(clerk, task, PART_WAITING, start_ns, end_ns);
    if (is_brief(clerk, start_ns, end_ns))
        return;
    FOR_EACH_PERIOD (period, clerk, start_ns, end_ns) {
        struct cause cause = largest ? cause_of(clerk, period, largest, throttled, largest_ns)
                                     : (struct cause){CAUSE_UNSEEN, clerk->cpu};
        cause.lost_ns = largest_ns;
        add_pause(period, (struct pause){MAX(start_ns, period->start_ns), overlap(period, start_ns, end_ns),
                                         task->actor, cause});
    }
}

static __attribute__((flatten)) void on_queued(void *context, struct task_time *task, int64_t start_ns, int64_t end_ns,
                                               bool throttled) {
    struct clerk *clerk = context;
    if (!task->actor->selected)
        return;
    clerk->waiter = task->actor;
    /* In a storm of switches, a wait is mostly the end of the last turn, and has the cause of the one before. */
    struct turn *turn = &clerk->turns[(clerk->turn_count - 1) % TURNS_KEPT];
    bool ends_turn = clerk->turn_count && start_ns >= turn->start_ns && end_ns == turn->uncharged_until_ns;
    struct cause *cause = ends_turn ? cause_again(clerk, turn, throttled, end_ns - start_ns) : NULL;
    if (!cause || !is_brief(clerk, start_ns, end_ns)) {
        charge_wait(clerk, task, start_ns, end_ns, throttled);
        return;
    }
    cause->lost_ns += end_ns - start_ns;
    turn->uncharged_until_ns = start_ns;
    add_part(clerk, task, PART_WAITING, start_ns, end_ns);
}

static __attribute__((flatten)) void on_blocked(void *context, struct task_time *task, int64_t start_ns, int64_t end_ns,
                                                const struct blockage *blockage) {
    (void)blockage;
    if (task->actor->selected)
        add_part(context, task, PART_BLOCKED, start_ns, end_ns);
}

static bool is_recorded(const struct scope *scope, uint32_t cpu) {
    unsigned found = COUNT_LEADING(at, scope->shard_count, scope->shards[at].cpu < cpu);
    return found < scope->shard_count && scope->shards[found].cpu == cpu;
}

static void note_movement(const struct clerk *clerk, struct thread_parts *parts, const struct record *record) {
    bool has_arrived = record->type == RECORD_MIGRATE;
    parts->migrations += has_arrived;
    parts->unmet_departures += record->type == RECORD_LEFT ? 1 : -has_arrived;
    parts->came_from_unrecorded |= has_arrived && !is_recorded(clerk->scope, record->migrate.from_cpu);
    parts->exit_ns = record->type == RECORD_SWITCH ? record->time_ns : parts->exit_ns;
}

static G_GNUC_NO_INLINE void note_event(struct clerk *clerk, struct task_time *task, const struct record *record) {
    bool is_interrupt = record->type == RECORD_INTERRUPT && record->interrupt.kind != INTERRUPT_OWN_SOFT;
    bool is_movement = record->type == RECORD_MIGRATE || record->type == RECORD_LEFT ||
                       (record->type == RECORD_SWITCH && record->context_switch.state == STATE_DEAD);
    if (!task || !task->actor->selected || (!is_interrupt && !is_movement))
        return;
    FOR_EACH_PERIOD (period, clerk, record->time_ns, record->time_ns + 1) {
        struct thread_parts *parts = parts_of(period, task->actor);
        if (is_movement) {
            note_movement(clerk, parts, record);
            continue;
        }
        /* Steal is noticed at the next timer, and may be from before the task got the core. */
        bool is_steal = record->interrupt.kind == INTERRUPT_STEAL;
        int64_t ns = is_steal ? MIN(record->duration_ns, record->time_ns - MAX(task->turn_start_ns, period->start_ns))
                              : record->duration_ns;
        struct cause cause = {is_steal                                      ? CAUSE_STEAL
                              : record->interrupt.kind == INTERRUPT_SAMPLER ? CAUSE_SAMPLER
                                                                            : CAUSE_INTERRUPT,
                              clerk->cpu, .lost_ns = ns};
        cause.name = cause.kind == CAUSE_INTERRUPT ? g_intern_string(interrupt_name(record)) : NULL;
        parts->ns[is_steal ? PART_STOLEN : PART_INTERRUPTED] += ns;
        parts->ns[PART_RUNNING] -= ns;
        add_cause(period, cause);
        if (ns > 2 * INTERRUPT_RECORD_NS)
            add_pause(period, (struct pause){record->time_ns - ns, ns, task->actor, cause});
    }
}

static void on_event(void *clerk, struct task_time *task, const struct record *record) {
    if (record->type != RECORD_SWITCH || record->context_switch.state == STATE_DEAD)
        note_event(clerk, task, record);
}

static void merge_period(struct period *into, const struct period *from, uint32_t cpu) {
    int64_t running_ns = 0;
    into->first_ns = MIN(into->first_ns, from->first_ns);
    into->last_ns = MAX(into->last_ns, from->last_ns);
    for (unsigned i = 0; i < from->causes->len; i++)
        add_cause(into, g_array_index(from->causes, struct cause, i));
    for (unsigned i = 0; i < from->threads->len; i++) {
        const struct thread_parts *parts = &g_array_index(from->threads, struct thread_parts, i);
        struct thread_parts *sum = parts_of(into, parts->actor);
        for (enum part part = 0; part < PART_COUNT; part++)
            sum->ns[part] += parts->ns[part];
        sum->migrations += parts->migrations;
        sum->unmet_departures += parts->unmet_departures;
        sum->came_from_unrecorded |= parts->came_from_unrecorded;
        sum->exit_ns = MAX(sum->exit_ns, parts->exit_ns);
        running_ns += parts->ns[PART_RUNNING];
    }
    for (int i = 0; i < PAUSES_KEPT; i++)
        add_pause(into, from->pauses[i]);
    struct core_use use = {MAX(running_ns, 0), from->others_ns};
    *keymap_at(&into->core_numbers, cpu, 0) = g_array_append_val(into->core_uses, use)->len;
}

struct core_use period_core_use(const struct period *period, uint32_t cpu) {
    uint32_t number = keymap_get(&period->core_numbers, cpu, 0);
    return number ? g_array_index(period->core_uses, struct core_use, number - 1) : (struct core_use){0};
}

/* The order in which shards finish must not choose among a process's names. */
static bool names_process_better(const struct task_info *task, const struct task_info *known) {
    if (task->image_ns != known->image_ns)
        return task->image_ns > known->image_ns;
    return g_strcmp0(task->process_comm ?: task->comm, known->process_comm ?: known->comm) > 0;
}

static void read_shard(struct scope *scope, struct shard *shard, void *context) {
    struct ledger *ledger = context;
    g_autoptr(ledger) own = ledger_new();
    for (unsigned i = 0; i < ledger->periods->len; i++)
        ledger_add_period(own, g_array_index(ledger->periods, struct period, i).start_ns,
                          g_array_index(ledger->periods, struct period, i).end_ns,
                          g_array_index(ledger->periods, struct period, i).began_ns);
    g_autofree struct turn *turns = g_new(struct turn, TURNS_KEPT);
    if (!own->periods->len)
        ledger_add_period(own, 0, 0, 0); /* nothing falls in it, but the gaps are still to be met */
    struct period *periods = (void *)own->periods->data;
    struct clerk clerk = {scope, own, shard->cpu, turns, 0, periods, periods + own->periods->len, periods};
    g_autoptr(GPtrArray) tasks = timeline_walk(
        scope, shard, &(struct timeline_observer){on_running, on_event, on_queued, on_blocked, .context = &clerk});
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&scope->mutex);
    for (unsigned i = 0; i < ledger->periods->len; i++)
        merge_period(&g_array_index(ledger->periods, struct period, i), &g_array_index(own->periods, struct period, i),
                     shard->cpu);
    for (unsigned i = 0; i < tasks->len; i++) {
        const struct actor *actor = ((const struct task_time *)tasks->pdata[i])->actor;
        const struct actor *known = g_hash_table_lookup(ledger->parents, GUINT_TO_POINTER(actor->info->pid));
        if (!known || names_process_better(actor->info, known->info))
            g_hash_table_insert(ledger->parents, GUINT_TO_POINTER(actor->info->pid), (void *)actor);
    }
}

void ledger_fill(struct ledger *ledger, struct scope *scope) {
    scope_each_shard(scope, read_shard, ledger);
}
