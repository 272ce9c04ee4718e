#include "query/sched/wait_chain.h"

#include "base/u128_map.h"
#include "query/plan/plan_open.h"
#include "query/profile/stack_aggregate.h"
#include "query/sched/disk_use.h"

/* Finds the candidate that has over half of the weight, if one has, without counting each. */
struct majority {
    uintptr_t candidate;
    int64_t lead;
};

/* What one thread did during one of the waits. */
struct thread_part {
    const struct task_info *task;
    int64_t ns[ACTIVITY_COUNT];
    struct blocked_interval longest;
    int64_t longest_ns;    /* within the wait */
    struct majority waker; /* a tid, or the negated kind of another waker */
    struct majority running_in, blocked_in;
    uint32_t longest_place;
};

struct follower {
    const GPtrArray *waits;
    struct offcpu_stacks *stacks;
    GArray *parts;
    struct u128_map numbers; /* from 1, by the wait's position and the tid */
    struct u128_map wanted;  /* the tids of wakers and links */
};

static void vote(struct majority *majority, uintptr_t candidate, int64_t weight) {
    majority->lead += majority->candidate == candidate ? weight : -weight;
    if (majority->lead < 0)
        *majority = (struct majority){candidate, -majority->lead};
}

static struct long_wait *wait_at(const struct follower *follower, unsigned index) {
    return follower->waits->pdata[index];
}

static struct thread_part *find_part(const struct follower *follower, unsigned index, uint32_t tid) {
    uint32_t number = u128_map_get(&follower->numbers, index, tid);
    return number ? &g_array_index(follower->parts, struct thread_part, number - 1) : NULL;
}

static struct thread_part *get_part(struct follower *follower, unsigned index, const struct task_info *task) {
    uint32_t *number = u128_map_at(&follower->numbers, index, task->tid);
    *number = *number ?: g_array_append_vals(follower->parts, &(struct thread_part){task}, 1)->len;
    return &g_array_index(follower->parts, struct thread_part, *number - 1);
}

static void add_time(struct follower *follower, const struct task_sched_stats *task, enum activity activity,
                     struct range time, const struct blocked_interval *wait) {
    for (unsigned i = 0; task && i < follower->waits->len; i++) {
        int64_t ns = MIN(time.to_ns, wait_at(follower, i)->end_ns) - MAX(time.from_ns, wait_at(follower, i)->start_ns);
        if (ns <= 0)
            continue;
        struct thread_part *part = get_part(follower, i, task->ref->info);
        part->ns[activity] += ns;
        if (wait)
            vote(&part->waker, wait->waker ? wait->waker->info->tid : -(uintptr_t)wait->waker_kind, ns);
        if (wait && ns > part->longest_ns) {
            part->longest = *wait;
            part->longest_ns = ns;
        }
    }
}

static void on_running(void *follower, struct task_sched_stats *task, int64_t start_ns, int64_t end_ns, bool is_known) {
    add_time(follower, is_known ? task : NULL, ACTIVITY_RUNNING, (struct range){start_ns, end_ns}, NULL);
}

static void on_queued(void *follower, struct task_sched_stats *task, int64_t start_ns, int64_t end_ns, bool throttled) {
    (void)throttled;
    add_time(follower, task, ACTIVITY_WAITING, (struct range){start_ns, end_ns}, NULL);
}

static void on_blocked(void *follower, struct task_sched_stats *task, int64_t start_ns, int64_t end_ns,
                       const struct blocked_interval *wait) {
    add_time(follower, task, ACTIVITY_BLOCKED, (struct range){start_ns, end_ns}, wait);
}

static void replay_shard(struct query_plan *plan, struct shard *shard, void *context) {
    struct follower *all = context, own = {all->waits, .parts = g_array_new(FALSE, FALSE, sizeof(struct thread_part))};
    g_ptr_array_unref(
        sched_replay(plan, shard, &(struct sched_observer){on_running, NULL, on_queued, on_blocked, .context = &own}));
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&plan->mutex);
    for (const struct u128_map_slot *slot = own.numbers.slots; slot < own.numbers.slots + own.numbers.capacity;
         slot++) {
        const struct thread_part *from =
            slot->used ? &g_array_index(own.parts, struct thread_part, slot->value - 1) : NULL;
        struct thread_part *into = from ? get_part(all, (unsigned)slot->a, from->task) : NULL;
        if (!into)
            continue;
        for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
            into->ns[activity] += from->ns[activity];
        vote(&into->waker, from->waker.candidate, from->waker.lead);
        into->longest = from->longest_ns > into->longest_ns ? from->longest : into->longest;
        into->longest_ns = MAX(from->longest_ns, into->longest_ns);
    }
    u128_map_clear(&own.numbers);
    g_array_unref(own.parts);
}

static bool is_in_chain(const struct long_wait *wait, uint32_t tid) {
    for (unsigned i = 0; i < wait->chain_length; i++)
        if (wait->chain[i].tid == tid)
            return true;
    return tid == wait->ref->info->tid;
}

/* A thread that was not seen for most of the wait, as one that started just before its end, explains nothing. */
static void link_threads(struct follower *follower, unsigned index) {
    struct long_wait *wait = wait_at(follower, index);
    uint32_t tid = wait->waker ? wait->waker->info->tid : 0;
    *u128_map_at(&follower->wanted, tid, 0) = 1;
    for (const struct thread_part *part;
         wait->chain_length < CHAIN_LINKS_MAX && !is_in_chain(wait, tid) && (part = find_part(follower, index, tid));) {
        enum activity most = ACTIVITY_RUNNING;
        int64_t seen_ns = 0;
        for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++) {
            most = part->ns[activity] > part->ns[most] ? activity : most;
            seen_ns += part->ns[activity];
        }
        if (2 * seen_ns < wait->end_ns - wait->start_ns)
            return;
        const struct task_info *task = part->task;
        wait->chain[wait->chain_length++] =
            (struct chain_link){task->hidden ? 0 : task->pid, tid, g_intern_string(task->comm ?: ""), most,
                                most == ACTIVITY_BLOCKED && part->waker.candidate == -(uintptr_t)WAKER_TIMER};
        *u128_map_at(&follower->wanted, tid, 0) = 1;
        if (most != ACTIVITY_BLOCKED || part->waker.candidate > UINT32_MAX)
            return;
        tid = (uint32_t)part->waker.candidate;
    }
}

/* The kernel's frames are those of the wake-up itself. */
static GPtrArray *user_names_of(const GPtrArray *locations) {
    GPtrArray *names = g_ptr_array_new();
    for (unsigned i = 0; i < locations->len; i++)
        if (!source_location_is_in_kernel(locations->pdata[i]))
            g_ptr_array_add(names,
                            (char *)g_intern_string(((const struct source_location *)locations->pdata[i])->function));
    return names;
}

static bool is_just_after(int64_t time_ns, int64_t event_ns) {
    return time_ns >= event_ns && time_ns - event_ns <= OFFCPU_LAG_MAX_NS;
}

static void add_sample(struct follower *follower, unsigned index, const struct sample_cursor *at,
                       GPtrArray *locations) {
    struct long_wait *wait = wait_at(follower, index);
    const struct record *sample = &at->sample;
    struct thread_part *part = find_part(follower, index, sample->task->tid);
    bool is_blocking = sample->sample.flags & SAMPLE_BLOCKING;
    if (offcpu_sample_is(sample, EVENT_WAKING)) {
        if (wait->waker && wait->waker->info->tid == sample->task->tid &&
            ABS(sample->time_ns - wait->end_ns) <= OFFCPU_LAG_MAX_NS && !wait->waker_stack) {
            stack_symbolize(at->cursor, follower->stacks->symbolizer, sample, locations);
            wait->waker_stack = user_names_of(locations);
        }
        return;
    }
    bool is_longest = part && is_blocking &&
                      is_just_after(sample->time_ns, offcpu_sample_is(sample, EVENT_RESUMING) ? part->longest.resumed_ns
                                                                                              : part->longest.left_ns);
    if (!part || !is_in_chain(wait, sample->task->tid) ||
        (!is_longest && (sample->time_ns < wait->start_ns || sample->time_ns > wait->end_ns)))
        return;
    if (is_blocking) {
        uint32_t place = offcpu_stacks_place_at(follower->stacks, at, false);
        part->longest_place = is_longest ? place : part->longest_place;
        vote(&part->blocked_in, place, (int64_t)MIN(sample->sample.period, UINT32_MAX));
    } else {
        stack_symbolize(at->cursor, follower->stacks->symbolizer, sample, locations);
        vote(&part->running_in,
             (uintptr_t)g_intern_string(stack_own_frame((const void *)locations->pdata, locations->len)->function), 1);
    }
}

static void read_samples(struct query_plan *plan, struct shard *shard, void *context) {
    struct follower *follower = context;
    g_autoptr(cursor) cursor = cursor_new_whole(plan, shard, RING_SAMPLES);
    g_autoptr(GPtrArray) locations = g_ptr_array_new();
    for (enum cursor_step step; (step = cursor_next(cursor));) {
        const struct record *record = &cursor->record;
        if (step != CURSOR_RECORD || record->type != RECORD_SAMPLE || !record->task ||
            !u128_map_get(&follower->wanted, record->task->tid, 0))
            continue;
        g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&plan->mutex);
        for (unsigned i = 0; i < follower->waits->len; i++)
            add_sample(follower, i, &(struct sample_cursor){cursor, .sample = *record}, locations);
    }
}

/* A wait for a device ends the chain, although a kernel thread may have passed the wake-up on. */
static void describe_links(const struct follower *follower, unsigned index, const GArray *disk_uses) {
    struct long_wait *wait = wait_at(follower, index);
    for (unsigned i = 0; i < wait->chain_length; i++) {
        struct chain_link *link = &wait->chain[i];
        const struct thread_part *part = find_part(follower, index, link->tid);
        uint32_t number = 2 * part->longest_ns > part->ns[ACTIVITY_BLOCKED] ? part->longest_place
                                                                            : (uint32_t)part->blocked_in.candidate;
        const struct wait_place *place =
            link->activity == ACTIVITY_BLOCKED && number ? follower->stacks->places->pdata[number - 1] : NULL;
        link->function = place                                ? g_intern_string(place->function)
                         : link->activity == ACTIVITY_BLOCKED ? NULL
                                                              : (const char *)part->running_in.candidate;
        link->kind = place ? place->kind : STACK_OTHER;
        link->operation = place ? place->operation : NULL;
        if (link->kind != STACK_DISK)
            continue;
        link->device = disk_uses_device(disk_uses, &link->tid, 1,
                                        (struct range){MIN(part->longest.left_ns, wait->start_ns), wait->end_ns});
        wait->chain_length = i + 1;
    }
}

void wait_chains_follow(const struct request *request, struct symbolizer *symbolizer, const GArray *disk_uses,
                        const GPtrArray *waits) {
    struct request of_all = *request;
    of_all.selection.cpus = of_all.selection.shards = NULL;
    g_autoptr(answer) unused = answer_new();
    g_autoptr(query_plan) plan = NULL;
    if (!waits->len || plan_open(&of_all, RING_BIT(RING_SCHED) | RING_BIT(RING_SAMPLES), unused, &plan, NULL) != 0)
        return;
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(struct thread_part));
    struct follower follower = {waits, offcpu_stacks_new(symbolizer), parts};
    plan_each_shard(plan, replay_shard, &follower);
    for (unsigned i = 0; i < waits->len; i++)
        link_threads(&follower, i);
    plan_each_shard(plan, read_samples, &follower);
    for (unsigned i = 0; i < waits->len; i++)
        describe_links(&follower, i, disk_uses);
    offcpu_stacks_free(follower.stacks);
    u128_map_clear(&follower.numbers);
    u128_map_clear(&follower.wanted);
}

static void append_state(GString *text, const struct chain_link *link, bool has_next) {
    if (link->activity != ACTIVITY_BLOCKED)
        g_string_append(text, link->activity == ACTIVITY_RUNNING ? "running" : "waiting for a CPU");
    else if (link->kind == STACK_DISK)
        g_string_append_printf(text, "in %s on %s", link->operation, link->device ?: "a disk");
    else if (link->kind > STACK_LOCK)
        g_string_append(text, "waiting for memory");
    else
        g_string_append(text, link->is_asleep            ? "asleep"
                              : link->kind == STACK_LOCK ? "waiting for a lock"
                              : has_next                 ? "waiting"
                                                         : "blocked");
    if (link->function)
        g_string_append_printf(text, "%s in %s", link->kind == STACK_DISK ? "," : "", link->function);
}

char *wait_chain_text(const struct long_wait *wait, bool is_lock) {
    GString *text = wait->chain_length ? g_string_new(NULL) : NULL;
    for (unsigned i = 0; i < wait->chain_length; i++) {
        const struct chain_link *link = &wait->chain[i];
        bool is_holder = i ? link[-1].kind == STACK_LOCK : is_lock;
        g_string_append_printf(text, "%s%s %s",
                               !i          ? ""
                               : is_holder ? ", "
                                           : " ",
                               is_holder ? "whose holder" : "for", link->comm);
        if (link->pid)
            g_string_append_printf(text, "[%u]", link->tid);
        g_string_append(text, is_holder ? " was " : ", which was ");
        append_state(text, link, i + 1 < wait->chain_length);
    }
    return text ? g_string_free(text, FALSE) : NULL;
}
