/* Scheduling in a Perfetto trace, as ftrace events. All tasks are included, since omitted time would show as idle.
 * Switches come from the scheduler replay, so that slices end where the data and the selection do. */
#include "base/order.h"
#include "export/perfetto.h"
#include "export/protobuf.h"
#include "query/sched/sched_replay.h"

enum {
    BUNDLE_BYTES = 1 << 15,
    NORMAL_PRIORITY = 120, /* none is recorded, and Perfetto would draw 0 as real-time */
    FLAG_HARDIRQ = 0x08,
    FLAG_SOFTIRQ = 0x10
};

/* The FtraceEventBundle for the next packet: events of one CPU. */
struct ftrace_bundle {
    struct trace *trace;
    struct bytes encoded;
    uint32_t cpu;
    int64_t time_ns;
};

/* A time slice of one task on the CPU. */
struct trace_slice {
    const struct task_ref *ref; /* NULL for idle */
    int64_t end_ns;
    bool ends_in_switch;
    uint32_t state;
};

struct cpu_writer {
    struct ftrace_bundle *bundle;
    uint32_t cpu;
    struct trace_slice written; /* the last slice whose start has been written */
    struct trace_slice ending;  /* the replay reports a switch before the slice that it ends */
    uint64_t unknown_track;
};

static void flush(struct ftrace_bundle *bundle) {
    if (bundle->encoded.size)
        TRACE_PUT(bundle->trace, bundle->time_ns, .has_ftrace_events = true,
                  .ftrace_events = {bundle->encoded.size, bundle->encoded.data});
    bundle->encoded.size = 0;
}

static void add_event(struct ftrace_bundle *bundle, uint32_t cpu, int64_t time_ns, Perfetto__FtraceEvent event) {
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

/* A slice that is cut off, and not ended by a switch, has no prev_state. */
static void add_switch(struct cpu_writer *writer, const struct task_ref *ref, int64_t time_ns) {
    if (!writer->written.ref && !ref)
        return;
    const struct trace_task *last = trace_get_task(writer->bundle->trace, writer->written.ref, time_ns);
    const struct trace_task *next = trace_get_task(writer->bundle->trace, ref, time_ns);
    Perfetto__SchedSwitchFtraceEvent event = {BASE(sched_switch_ftrace_event),
                                              .prev_comm = last->name,
                                              .prev_pid = last->tid,
                                              .prev_prio = NORMAL_PRIORITY,
                                              .has_prev_state = writer->written.ends_in_switch,
                                              .prev_state = kernel_state(writer->written.state),
                                              .next_comm = next->name,
                                              .next_pid = next->tid,
                                              .next_prio = NORMAL_PRIORITY};
    add_event(writer->bundle, writer->cpu, time_ns,
              (Perfetto__FtraceEvent){BASE(ftrace_event), .pid = (uint32_t)last->tid, .sched_switch = &event});
    writer->written = (struct trace_slice){ref, time_ns};
}

static const struct task_identity *thread_of(const struct task_ref *ref) {
    return ref ? ref->identities[IDENTITY_THREAD] : NULL;
}

static void add_slice(struct cpu_writer *writer, int64_t start_ns, struct trace_slice slice) {
    if (start_ns != writer->written.end_ns)
        add_switch(writer, NULL, writer->written.end_ns);
    if (writer->written.ends_in_switch || thread_of(slice.ref) != thread_of(writer->written.ref))
        add_switch(writer, slice.ref, start_ns);
    writer->written = slice;
}

/* Adds the slice that the pending switch ends, if there is one. */
static void add_ending(struct cpu_writer *writer, int64_t start_ns) {
    if (writer->ending.ref)
        add_slice(writer, start_ns, writer->ending);
    writer->ending = (struct trace_slice){0};
}

static void on_running(void *context, struct task_sched_stats *task, int64_t start_ns, int64_t end_ns, bool is_known) {
    struct cpu_writer *writer = context;
    if (start_ns >= writer->ending.end_ns)
        add_ending(writer, writer->ending.end_ns);
    const struct task_ref *ref = task ? task->ref : NULL;
    if (ref && end_ns == writer->ending.end_ns && thread_of(ref) == thread_of(writer->ending.ref))
        add_ending(writer, start_ns);
    else
        add_slice(writer, start_ns, (struct trace_slice){ref, end_ns});
    if (is_known)
        return;
    g_autofree char *name = g_strdup_printf("Unknown on CPU %u", writer->cpu);
    writer->unknown_track = writer->unknown_track ?: trace_add_track(writer->bundle->trace, name);
    trace_add_slice(writer->bundle->trace, writer->unknown_track, "a switch was not reported", start_ns, end_ns);
}

static void on_event(void *context, struct task_sched_stats *task, const struct record *record) {
    struct cpu_writer *writer = context;
    if (record->type != RECORD_SWITCH)
        return;
    add_ending(writer, writer->ending.end_ns);
    writer->ending = (struct trace_slice){task->ref, record->time_ns, true, record->context_switch.state};
}

static void add_switches(struct ftrace_bundle *bundle, const struct shard *shard) {
    struct cpu_writer writer = {bundle, shard->cpu};
    struct sched_observer observer = {on_running, on_event, .context = &writer};
    g_ptr_array_unref(sched_replay(bundle->trace->plan, shard, &observer));
    add_ending(&writer, writer.ending.end_ns);
    add_switch(&writer, NULL, writer.written.end_ns);
}

/* As in the kernel, the event belongs to the waker and to the waker's CPU. */
static void add_wakeup(struct ftrace_bundle *bundle, struct cursor *cursor) {
    const struct record *record = &cursor->record;
    const struct waker *waker = &record->wakeup;
    const struct trace_task *woken = trace_get_task(bundle->trace, cursor_ref(cursor, record->task), record->time_ns);
    const struct trace_task *by = trace_get_task(bundle->trace, cursor_ref(cursor, waker->task), record->time_ns);
    Perfetto__SchedWakingFtraceEvent event = {BASE(sched_waking_ftrace_event), .comm = woken->name, .pid = woken->tid,
                                              .prio = NORMAL_PRIORITY, .target_cpu = (int32_t)cursor->cpu};
    uint32_t flags = waker->kind == WAKER_TASK ? 0 : waker->kind == WAKER_SOFTIRQ ? FLAG_SOFTIRQ : FLAG_HARDIRQ;
    bool is_known = waker->kind != WAKER_NONE;
    add_event(bundle, is_known ? waker->cpu : cursor->cpu, record->time_ns,
              (Perfetto__FtraceEvent){BASE(ftrace_event), .pid = (uint32_t)by->tid, .has_common_flags = is_known,
                                      .common_flags = flags, .sched_waking = &event});
}

static void add_wakeups(struct ftrace_bundle *bundle, const struct shard *shard) {
    g_autoptr(cursor) cursor = cursor_new(bundle->trace->plan, shard, RING_SCHED);
    cursor->quiet = true;
    for (enum cursor_step step; (step = cursor_next(cursor));)
        if (step == CURSOR_RECORD && cursor->record.type == RECORD_WAKEUP && cursor->record.task &&
            cursor_is_inside(cursor))
            add_wakeup(bundle, cursor);
}

static int compare_tasks(const void *left, const void *right) {
    const struct trace_task *a = left, *b = right;
    return a->tid - b->tid ?: ORDER_OF(a->first_ns, b->first_ns);
}

/* Perfetto treats a tid as one thread until it sees sched_process_free. */
static void free_reused_ids(struct ftrace_bundle *bundle) {
    g_autoptr(GList) tasks = g_list_sort(g_hash_table_get_values(bundle->trace->tasks), compare_tasks);
    for (const GList *at = tasks; at && at->next; at = at->next) {
        const struct trace_task *old = at->data, *new = at->next->data;
        Perfetto__SchedProcessFreeFtraceEvent event = {BASE(sched_process_free_ftrace_event), .pid = old->tid};
        if (old->tid == new->tid && thread_of(old->ref) != thread_of(new->ref))
            add_event(bundle, bundle->cpu, new->first_ns - 1,
                      (Perfetto__FtraceEvent){BASE(ftrace_event), .sched_process_free = &event});
    }
}

void trace_add_sched(struct trace *trace) {
    struct ftrace_bundle bundle = {trace};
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
