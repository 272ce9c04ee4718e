/* Scheduling in a Perfetto trace, as the kernel's trace events. It is of every task, since a core that is left empty
 * would show as idle. Switches are made from the timeline, so that they end where the data and the selection do. */
#include "export/perfetto.h"
#include "export/protobuf.h"
#include "query/sched/sched_replay.h"

enum {
    BUNDLE_BYTES = 1 << 15,
    NORMAL_PRIORITY = 120, /* none is recorded, and Perfetto would draw 0 as real-time */
    FLAG_HARDIRQ = 0x08,
    FLAG_SOFTIRQ = 0x10
};

/* Events of one core, for the next packet. */
struct bundle {
    struct trace *trace;
    struct bytes encoded;
    uint32_t cpu;
    int64_t time_ns;
};

/* A time with one task on the core. */
struct turn {
    const struct task_ref *ref; /* NULL for idle */
    int64_t end_ns;
    bool ends_in_switch;
    uint32_t state;
};

struct cpu_state {
    struct bundle *bundle;
    uint32_t cpu;
    struct turn shown;  /* the last that the trace has the start of */
    struct turn ending; /* the timeline tells of a switch before the turn that it ends */
    uint64_t unknown_track;
};

static void flush(struct bundle *bundle) {
    if (bundle->encoded.size)
        TRACE_PUT(bundle->trace, bundle->time_ns, .has_ftrace_events = true,
                  .ftrace_events = {bundle->encoded.size, bundle->encoded.data});
    bundle->encoded.size = 0;
}

static void add_event(struct bundle *bundle, uint32_t cpu, int64_t time_ns, Perfetto__FtraceEvent event) {
    if (cpu != bundle->cpu || bundle->encoded.size > BUNDLE_BYTES)
        flush(bundle);
    bundle->cpu = cpu;
    bundle->time_ns = time_ns;
    event.timestamp = (uint64_t)time_ns;
    Perfetto__FtraceEventBundle part = {BASE(ftrace_event_bundle), .has_cpu = !bundle->encoded.size, .cpu = cpu,
                                        .event = &event};
    protobuf_append(&bundle->encoded, &part.base);
}

/* The bits that mean the same in every kernel. */
static int64_t kernel_state(uint32_t state) {
    return task_state_is_runnable(state)    ? 0
           : state == STATE_UNINTERRUPTIBLE ? 2
           : state == STATE_STOPPED         ? 4
           : state == STATE_DEAD            ? 16
                                            : 1;
}

/* A turn that is only cut off has no state. */
static void add_switch(struct cpu_state *core, const struct task_ref *ref, int64_t time_ns) {
    if (!core->shown.ref && !ref)
        return;
    const struct trace_task *last = trace_meet(core->bundle->trace, core->shown.ref, time_ns);
    const struct trace_task *next = trace_meet(core->bundle->trace, ref, time_ns);
    Perfetto__SchedSwitchFtraceEvent event = {BASE(sched_switch_ftrace_event),
                                              .prev_comm = last->name,
                                              .prev_pid = last->tid,
                                              .prev_prio = NORMAL_PRIORITY,
                                              .has_prev_state = core->shown.ends_in_switch,
                                              .prev_state = kernel_state(core->shown.state),
                                              .next_comm = next->name,
                                              .next_pid = next->tid,
                                              .next_prio = NORMAL_PRIORITY};
    add_event(core->bundle, core->cpu, time_ns,
              (Perfetto__FtraceEvent){BASE(ftrace_event), .pid = (uint32_t)last->tid, .sched_switch = &event});
    core->shown = (struct turn){ref, time_ns};
}

static const struct task_identity *thread_of(const struct task_ref *ref) {
    return ref ? ref->identities[IDENTITY_THREAD] : NULL;
}

static void add_turn(struct cpu_state *core, int64_t start_ns, struct turn turn) {
    if (start_ns != core->shown.end_ns)
        add_switch(core, NULL, core->shown.end_ns);
    if (core->shown.ends_in_switch || thread_of(turn.ref) != thread_of(core->shown.ref))
        add_switch(core, turn.ref, start_ns);
    core->shown = turn;
}

/* Adds the turn of a switch that was told of, if the timeline has nothing more on it. */
static void add_ending(struct cpu_state *core, int64_t start_ns) {
    if (core->ending.ref)
        add_turn(core, start_ns, core->ending);
    core->ending = (struct turn){0};
}

static void on_running(void *context, struct task_sched_stats *task, int64_t start_ns, int64_t end_ns, bool is_known) {
    struct cpu_state *core = context;
    if (start_ns >= core->ending.end_ns)
        add_ending(core, core->ending.end_ns);
    const struct task_ref *ref = task ? task->ref : NULL;
    if (ref && end_ns == core->ending.end_ns && thread_of(ref) == thread_of(core->ending.ref))
        add_ending(core, start_ns);
    else
        add_turn(core, start_ns, (struct turn){ref, end_ns});
    if (is_known)
        return;
    g_autofree char *name = g_strdup_printf("Unknown on CPU %u", core->cpu);
    core->unknown_track = core->unknown_track ?: trace_add_track(core->bundle->trace, name);
    trace_add_slice(core->bundle->trace, core->unknown_track, "a switch was not reported", start_ns, end_ns);
}

static void on_event(void *context, struct task_sched_stats *task, const struct record *record) {
    struct cpu_state *core = context;
    if (record->type != RECORD_SWITCH)
        return;
    add_ending(core, core->ending.end_ns);
    core->ending = (struct turn){task->ref, record->time_ns, true, record->context_switch.state};
}

static void add_switches(struct bundle *bundle, const struct shard *shard) {
    struct cpu_state core = {bundle, shard->cpu};
    struct sched_observer observer = {on_running, on_event, .context = &core};
    g_ptr_array_unref(sched_replay(bundle->trace->plan, shard, &observer));
    add_ending(&core, core.ending.end_ns);
    add_switch(&core, NULL, core.shown.end_ns);
}

/* As in the kernel, the event is the waker's, on the waker's core. */
static void add_wakeup(struct bundle *bundle, struct cursor *cursor) {
    const struct record *record = &cursor->record;
    const struct waker *waker = &record->wakeup;
    const struct trace_task *woken = trace_meet(bundle->trace, cursor_ref(cursor, record->task), record->time_ns);
    const struct trace_task *by = trace_meet(bundle->trace, cursor_ref(cursor, waker->task), record->time_ns);
    Perfetto__SchedWakingFtraceEvent event = {BASE(sched_waking_ftrace_event), .comm = woken->name, .pid = woken->tid,
                                              .prio = NORMAL_PRIORITY, .target_cpu = (int32_t)cursor->cpu};
    uint32_t flags = waker->kind == WAKER_TASK ? 0 : waker->kind == WAKER_SOFTIRQ ? FLAG_SOFTIRQ : FLAG_HARDIRQ;
    bool is_known = waker->kind != WAKER_NONE;
    add_event(bundle, is_known ? waker->cpu : cursor->cpu, record->time_ns,
              (Perfetto__FtraceEvent){BASE(ftrace_event), .pid = (uint32_t)by->tid, .has_common_flags = is_known,
                                      .common_flags = flags, .sched_waking = &event});
}

static void add_wakeups(struct bundle *bundle, const struct shard *shard) {
    g_autoptr(cursor) cursor = cursor_new(bundle->trace->plan, shard, RING_SCHED);
    cursor->quiet = true;
    for (enum cursor_step step; (step = cursor_next(cursor));)
        if (step == CURSOR_RECORD && cursor->record.type == RECORD_WAKEUP && cursor->record.task &&
            cursor_is_inside(cursor))
            add_wakeup(bundle, cursor);
}

static int compare_tasks(const void *left, const void *right) {
    const struct trace_task *a = left, *b = right;
    return a->tid - b->tid ?: (a->first_ns > b->first_ns) - (a->first_ns < b->first_ns);
}

/* Perfetto takes an id for the same thread until it is freed. */
static void free_reused_ids(struct bundle *bundle) {
    g_autoptr(GList) tasks = g_list_sort(g_hash_table_get_values(bundle->trace->tasks), compare_tasks);
    for (const GList *at = tasks; at && at->next; at = at->next) {
        const struct trace_task *old = at->data, *new = at->next->data;
        Perfetto__SchedProcessFreeFtraceEvent event = {BASE(sched_process_free_ftrace_event), .pid = old->tid};
        if (old->tid == new->tid && thread_of(old->ref) != thread_of(new->ref))
            add_event(bundle, bundle->cpu, new->first_ns - 1,
                      (Perfetto__FtraceEvent){BASE(ftrace_event), .sched_process_free = &event});
    }
}

void trace_add_schedule(struct trace *trace) {
    struct bundle bundle = {trace};
    for (unsigned i = 0; i < trace->plan->shard_count; i++) {
        if (!trace->plan->shards[i].selected)
            continue;
        /* In this order, a wake-up precedes a switch of the same nanosecond. */
        add_wakeups(&bundle, &trace->plan->shards[i]);
        add_switches(&bundle, &trace->plan->shards[i]);
    }
    free_reused_ids(&bundle);
    flush(&bundle);
    bytes_clear(&bundle.encoded);
}
