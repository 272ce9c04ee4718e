#include "daemon/sources/sched_stream.h"

#include "daemon/sources/interrupt_names.h"
#include "writer/ring_writer.h"

_Static_assert(INTERRUPT_QUANTUM_NS == INTERRUPT_RECORD_NS, "queries know the quantum");
_Static_assert(SCHED_ID_HIDDEN == TASK_HIDDEN, "ids from BPF are used as they come");

enum {
    PREFETCH_STEP = 6
};

struct sched_stream {
    struct stream stream;
    struct sched_stream_args args;
    struct sched_sort *sorter;
    struct sched_slice batch;
    unsigned handled; /* events of the batch */
    int64_t *last_ns; /* of each CPU's last event */
    GHashTable *interrupt_names;
};

static enum task_state state_of(uint32_t kernel_state, bool voluntary) {
    if (kernel_state == KERNEL_STATE_THROTTLED)
        return STATE_THROTTLED;
    if (kernel_state & KERNEL_STATE_DEAD)
        return STATE_DEAD;
    /* A task that is preempted on its way to sleep has set its state, but stays on the run queue. */
    if (!voluntary || kernel_state == 0)
        return STATE_RUNNABLE;
    if (kernel_state & KERNEL_STATE_STOPPED)
        return STATE_STOPPED;
    if (kernel_state & KERNEL_STATE_PARKED)
        return STATE_PARKED;
    return kernel_state & KERNEL_STATE_UNINTERRUPTIBLE ? STATE_UNINTERRUPTIBLE : STATE_SLEEPING;
}

static void handle_waking(struct sched_tracker *tracker, uint32_t cpu, int64_t time_ns, uint32_t tid, uint32_t context,
                          uint32_t other, bool is_new) {
    struct wake_event waker = {.cpu = cpu, .tid = other == SCHED_ID_HIDDEN ? 0 : other};
    if (context == CONTEXT_TASK) {
        waker.kind = other ? WAKER_TASK : WAKER_INTERRUPT; /* the idle task wakes others only from an interrupt */
    } else if (context >= CONTEXT_SOFTIRQ) {
        waker.kind = WAKER_SOFTIRQ;
        waker.number = context - CONTEXT_SOFTIRQ;
    } else {
        waker.kind = context == CONTEXT_TIMER ? WAKER_TIMER : WAKER_IRQ;
        waker.number = other;
        waker.tid = 0;
    }
    sched_tracker_wake(tracker, time_ns, tid, waker, is_new);
}

static void handle_interrupt(const struct sched_stream *stream, const struct cpu_state *cpu, int64_t time_ns,
                             uint32_t length_us, uint32_t context, uint32_t number) {
    struct record record = interrupt_record(stream->interrupt_names, context, number);
    record.time_ns = time_ns;
    record.duration_ns = length_us * NS_PER_US;
    if (record.interrupt.kind == INTERRUPT_SAMPLER &&
        (cpu->running_tid || sched_tracker_is_totals_only(stream->args.schedule)))
        stream->args.overhead->kernel_ns += record.duration_ns;
    if (cpu->rings[RING_SCHED])
        ring_writer_add(cpu->rings[RING_SCHED], &record);
}

static void handle(struct sched_stream *stream, const struct ordered_event *event) {
    unsigned cpu_index = event->cpu;
    struct cpu_state *cpu = &stream->args.cpus[cpu_index];
    struct sched_tracker *tracker = stream->args.schedule;
    struct task_table *tasks = stream->args.tasks;
    int64_t time_ns = event->due_ns;
    uint32_t tid = event->task & SCHED_ID_MASK, other = event->other & SCHED_ID_MASK;
    uint32_t type = event->task >> SCHED_ID_BITS, detail = event->other >> SCHED_ID_BITS;
    bool flag = type & SCHED_FLAG;
    switch (type & ~(uint32_t)SCHED_FLAG) {
    case SCHED_EVENT_SWITCH:
        sched_tracker_switch(tracker, cpu->cpu, time_ns,
                             (struct switch_event){tid, other, state_of(detail, flag), flag});
        break;
    case SCHED_EVENT_WAKING:
        handle_waking(tracker, cpu->cpu, time_ns, tid, detail, other, flag);
        break;
    case SCHED_EVENT_MIGRATE:
        (flag ? sched_tracker_place : sched_tracker_migrate)(tracker, time_ns, tid, other);
        break;
    case SCHED_EVENT_UNSEEN:
        sched_tracker_switch(tracker, cpu->cpu, time_ns, (struct switch_event){TASK_HIDDEN, tid, STATE_UNSEEN, false});
        break;
    case SCHED_EVENT_INTERRUPT:
        handle_interrupt(stream, cpu, time_ns, tid, detail, other);
        break;
    case SCHED_EVENT_CGROUP:
        if (tid && !(tid & SCHED_ID_HIDDEN))
            task_table_refresh_cgroups(tasks, task_table_get(tasks, tid, time_ns), flag, time_ns);
        break;
    case SCHED_EVENT_WORK:
        stream->args.overhead->sched_ns += tid * stream->args.overhead->costs.bpf_work_ns;
        overhead_charge(stream->args.overhead, cpu, time_ns, tid * stream->args.overhead->costs.bpf_work_ns);
        break;
    case SCHED_EVENT_LOSS:
        sched_tracker_lose(tracker, cpu->cpu, event->other, stream->last_ns[cpu_index],
                           time_ns + event->loss_us * NS_PER_US);
        return;
    default:
        sched_tracker_resume(tracker, cpu->cpu, time_ns, tid);
    }
    stream->last_ns[cpu_index] = time_ns;
}

static bool is_kept_beside_totals(const struct ordered_event *event) {
    uint32_t type = event->task >> SCHED_ID_BITS & ~(uint32_t)SCHED_FLAG;
    return type == SCHED_EVENT_INTERRUPT || type == SCHED_EVENT_CGROUP || type == SCHED_EVENT_WORK;
}

/* The task that an event changes most: the next one of a switch. */
static uint32_t main_task(const struct ordered_event *event) {
    return ((event->task >> SCHED_ID_BITS & ~(uint32_t)SCHED_FLAG) == SCHED_EVENT_SWITCH ? event->other : event->task) &
           SCHED_ID_MASK;
}

/* Each event leads through tables to tasks that are rarely in the cache. Each step of that is fetched some events
 * ahead. GCC drops the call of a function that only prefetches. */
static inline __attribute__((always_inline)) void prefetch(const struct cpu_state *cpus, struct task *const *tasks,
                                                           const struct recent_task *handles,
                                                           const struct ordered_event *event) {
    const struct ordered_event *third = event + PREFETCH_STEP, *second = third + PREFETCH_STEP,
                               *first = second + PREFETCH_STEP;
    const uint32_t first_ids[] = {first->task, first->other}, second_ids[] = {second->task, second->other};
    __builtin_prefetch(first + PREFETCH_STEP);
    __builtin_prefetch(cpus[second->cpu].rings[RING_SCHED], 1);
    for (size_t i = 0; i < G_N_ELEMENTS(first_ids); i++) {
        __builtin_prefetch(&tasks[first_ids[i] % RECENT_TASKS]);
        __builtin_prefetch(&handles[first_ids[i] % RECENT_TASK_COUNT]);
        const char *task = (const char *)tasks[second_ids[i] % RECENT_TASKS];
        if (task) {
            __builtin_prefetch(task, 1);
            __builtin_prefetch(task + 64, 1);
        }
    }
    const struct task *task = tasks[main_task(third) % RECENT_TASKS];
    if (task) {
        __builtin_prefetch(&tasks[task->sched.waker_tid % RECENT_TASKS]);
        __builtin_prefetch(&handles[task->sched.waker_tid % RECENT_TASK_COUNT]);
    }
}

static int64_t advance(struct stream *base, int64_t until_ns) {
    struct sched_stream *stream = (struct sched_stream *)base;
    const struct sched_slice *batch = &stream->batch;
    bool is_totals_only = sched_tracker_is_totals_only(stream->args.schedule);
    struct task *const *tasks = task_table_recent(stream->args.tasks);
    do {
        const struct ring_writer *ring = stream->args.cpus[0].rings[RING_SCHED];
        const struct recent_task *handles = ring ? ring->entries->recent : NULL;
        for (; stream->handled < batch->count; stream->handled++) {
            const struct ordered_event *event = &batch->events[stream->handled];
            if (event->due_ns > until_ns)
                return event->due_ns;
            if (handles && stream->handled + 4 * PREFETCH_STEP < batch->count)
                prefetch(stream->args.cpus, tasks, handles, event);
            if (G_LIKELY(!is_totals_only) || is_kept_beside_totals(event))
                handle(stream, event);
        }
        stream->batch = sched_sort_take(stream->sorter, *stream->args.horizon_ns);
        stream->handled = 0;
        *stream->args.hurry |= batch->is_filling;
    } while (batch->count);
    return batch->next_ns;
}

struct stream *sched_stream_new(struct sched_stream_args args) {
    struct sched_stream *stream = g_new(struct sched_stream, 1);
    *stream = (struct sched_stream){
        .stream.advance = advance,
        .args = args,
        .sorter = sched_sort_new(args.rings, args.cpus, args.cpu_count, args.sorts_on_thread),
        .last_ns = g_new0(int64_t, args.cpu_count),
        .interrupt_names = interrupt_names_new(),
    };
    return &stream->stream;
}

void sched_stream_free(struct stream *base) {
    struct sched_stream *stream = (struct sched_stream *)base;
    if (!stream)
        return;
    sched_sort_free(stream->sorter);
    g_hash_table_unref(stream->interrupt_names);
    g_free(stream->last_ns);
    g_free(stream);
}
