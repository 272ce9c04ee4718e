/* Loads the scheduler's BPF programs, and reads the rings that they write. */
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/units.h"
#include "bpf_memory.h"
#include "interrupt_names.h"
#include "sched.skel.h"
#include "shared.h"
#include "source.h"
#include "track/schedule.h"
#include "wait_stacks.h"

#define RING_SIZE (4 * MIB)
#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU
enum {
    RING_PERCENT = 25
};
_Static_assert(INTERRUPT_QUANTUM_NS == INTERRUPT_RECORD_NS, "queries know the quantum");
_Static_assert(sizeof(struct sched_control) % 64 == 0, "cores do not share its lines");
_Static_assert(SCHED_ID_HIDDEN == TASK_HIDDEN, "ids from BPF are used as they come");

struct sched_ring {
    struct stream stream;
    struct sched *source;
    uint32_t cpu;
    const struct core *core;
    struct sched_control *control;
    const struct sched_event *events;
    uint64_t head, tail;
    int64_t last_ns;
    bool loss_noted; /* the SYNC at the tail has had its loss recorded */
};

struct sched {
    struct collector *collector;
    struct sched_bpf *bpf;
    struct bpf_memory events, controls;
    uint32_t slots;
    struct sched_ring *rings;
    struct schedule *schedule;
    struct wait_stacks *wait_stacks;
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

static void handle_waking(struct sched_ring *ring, int64_t time_ns, uint32_t tid, uint32_t context, uint32_t other,
                          bool is_new) {
    struct waker waker = {.cpu = ring->cpu};
    uint32_t waker_tid = other == SCHED_ID_HIDDEN ? 0 : other;
    if (context == CONTEXT_TASK) {
        waker.kind = other ? WAKER_TASK : WAKER_INTERRUPT; /* the idle task wakes nobody of its own accord */
    } else if (context >= CONTEXT_SOFTIRQ) {
        waker.kind = WAKER_SOFTIRQ;
        waker.number = context - CONTEXT_SOFTIRQ;
    } else {
        waker.kind = context == CONTEXT_TIMER ? WAKER_TIMER : WAKER_IRQ;
        waker.number = other;
        waker_tid = 0;
    }
    schedule_wake(ring->source->schedule, time_ns, tid, waker, waker_tid, is_new);
}

static void handle_interrupt(const struct sched_ring *ring, int64_t time_ns, uint32_t length_us, uint32_t context,
                             uint32_t number) {
    struct record record = interrupt_record(ring->source->interrupt_names, context, number);
    record.time_ns = time_ns;
    record.duration_ns = length_us * NS_PER_US;
    if (ring->core->rings[RING_SCHED])
        ring_writer_add(ring->core->rings[RING_SCHED], &record);
}

static void handle(struct sched_ring *ring, const struct sched_event *event) {
    struct schedule *schedule = ring->source->schedule;
    struct task_table *tasks = ring->source->collector->tasks;
    int64_t time_ns = (int64_t)event->time_ns;
    uint32_t tid = event->task & SCHED_ID_MASK, other = event->other & SCHED_ID_MASK;
    uint32_t type = event->task >> SCHED_ID_BITS, detail = event->other >> SCHED_ID_BITS;
    bool flag = type & SCHED_FLAG;
    switch (type & ~(uint32_t)SCHED_FLAG) {
    case SCHED_EVENT_SWITCH:
        schedule_switch(schedule, ring->cpu, time_ns, (struct switch_event){tid, other, state_of(detail, flag), flag});
        break;
    case SCHED_EVENT_WAKING:
        handle_waking(ring, time_ns, tid, detail, other, flag);
        break;
    case SCHED_EVENT_MIGRATE:
        schedule_migrate(schedule, time_ns, tid, other);
        break;
    case SCHED_EVENT_UNSEEN:
        schedule_switch(schedule, ring->cpu, time_ns, (struct switch_event){TASK_HIDDEN, tid, STATE_UNSEEN, false});
        break;
    case SCHED_EVENT_INTERRUPT:
        handle_interrupt(ring, time_ns, tid, detail, other);
        break;
    case SCHED_EVENT_CGROUP:
        if (tid && !(tid & SCHED_ID_HIDDEN))
            task_table_refresh_cgroups(tasks, task_table_get(tasks, tid, time_ns), flag, time_ns);
        break;
    default:
        schedule_resume(schedule, ring->cpu, time_ns, tid);
    }
}

static const struct sched_event *peek(struct sched_ring *ring) {
    if (ring->tail == ring->head) {
        /* Orders our reads of the events after the core's writes of them. */
        ring->head = __atomic_load_n(&ring->control->head, __ATOMIC_ACQUIRE);
        ring->source->collector->hurry |= ring->head - ring->tail > ring->source->slots / 4;
    }
    return ring->tail == ring->head ? NULL : &ring->events[ring->tail & (ring->source->slots - 1)];
}

static int64_t advance(struct stream *stream, int64_t until_ns) {
    struct sched_ring *ring = (struct sched_ring *)stream;
    const struct sched_event *event;
    for (; (event = peek(ring)); ring->tail++) {
        /* A loss takes effect where it starts, right after the last event that was kept. */
        if (G_UNLIKELY(event->task >> SCHED_ID_BITS == SCHED_EVENT_SYNC) && event->other && !ring->loss_noted) {
            schedule_lose(ring->source->schedule, ring->cpu, event->other, ring->last_ns, (int64_t)event->time_ns);
            ring->loss_noted = true;
        }
        if ((int64_t)event->time_ns > until_ns)
            break;
        handle(ring, event);
        ring->last_ns = (int64_t)event->time_ns;
        ring->loss_noted = false;
    }
    /* Orders our reads of the events before the core's overwriting of them. */
    __atomic_store_n(&ring->control->tail, ring->tail, __ATOMIC_RELEASE);
    return event ? (int64_t)event->time_ns : INT64_MAX;
}

/* A core that has dropped events says so at its next event or timer. Until it has, the record is not complete. */
static bool catch_up(void *pointer, int64_t time_ns) {
    struct sched *source = pointer;
    for (unsigned i = 0; i < source->collector->core_count; i++) {
        struct sched_ring *ring = &source->rings[i];
        bool silent = __atomic_load_n(&ring->control->dropped, __ATOMIC_RELAXED) > 0;
        if (advance(&ring->stream, INT64_MIN) <= time_ns || (silent && clock_now_ns() - time_ns < 100 * NS_PER_MS))
            return false;
    }
    return true;
}

static int load_programs(struct sched *source, uint32_t cpu_limit, GError **error) {
    struct stat pid_namespace;
    if (stat("/proc/self/ns/pid", &pid_namespace) < 0)
        pid_namespace.st_ino = INITIAL_PID_NAMESPACE;
    source->bpf = sched_bpf__open();
    if (!source->bpf)
        return error_errno(error, "cannot open the BPF programs");
    source->bpf->rodata->ring_slots = source->slots;
    source->bpf->rodata->namespace_inode =
        pid_namespace.st_ino == INITIAL_PID_NAMESPACE ? 0 : (uint32_t)pid_namespace.st_ino;
    bpf_map__set_max_entries(source->bpf->maps.events, cpu_limit * source->slots);
    source->bpf->rodata->sampled_registers = REGISTERS_PERF_MASK;
    bpf_map__set_max_entries(source->bpf->maps.wait_rings, cpu_limit);
    bpf_map__set_max_entries(source->bpf->maps.controls, cpu_limit);
    if (sched_bpf__load(source->bpf) < 0)
        return error_errno(error, "cannot load the BPF programs");
    int r = bpf_memory_map(source->bpf->maps.events, &source->events, error);
    if (r == 0)
        r = bpf_memory_map(source->bpf->maps.controls, &source->controls, error);
    if (r == 0 && sched_bpf__attach(source->bpf) < 0)
        return error_errno(error, "cannot attach the BPF programs");
    return r;
}

static uint64_t find_thread_pointer(void *pointer, uint32_t tid) {
    const struct sched *source = pointer;
    uint64_t value = 0;
    bpf_map__lookup_elem(source->bpf->maps.thread_pointers, &tid, sizeof tid, &value, sizeof value, 0);
    return value;
}

static void maintain(void *pointer) {
    const struct sched *source = pointer;
    for (const struct sched_ring *ring = source->rings; ring < source->rings + source->collector->core_count; ring++)
        if (ring->core->recorded && ring->control->wait_interval_ns != wait_stacks_interval_ns(ring->core))
            ring->control->wait_interval_ns = wait_stacks_interval_ns(ring->core);
}

static int start(struct collector *collector, void **ret_source, GError **error) {
    struct sched *source = *ret_source = g_new0(struct sched, 1);
    source->collector = collector;
    source->interrupt_names = interrupt_names_new();
    source->slots = (uint32_t)(collector_ring_size(collector, RING_SIZE, RING_PERCENT) / sizeof(struct sched_event));
    int r = load_programs(source, collector->cores[collector->core_count - 1].cpu + 1, error);
    if (r < 0)
        return r;
    collector_use_ring(collector, RING_SCHED);
    source->schedule = schedule_new(collector->tasks, collector->cores, collector->core_count, clock_now_ns());
    source->rings = g_new(struct sched_ring, collector->core_count);
    for (unsigned i = 0; i < collector->core_count; i++) {
        uint32_t cpu = collector->cores[i].cpu;
        source->rings[i] = (struct sched_ring){
            .stream.advance = advance,
            .source = source,
            .cpu = cpu,
            .core = &collector->cores[i],
            .control = (struct sched_control *)source->controls.data + cpu,
            .events = (const struct sched_event *)source->events.data + (size_t)cpu * source->slots,
        };
        g_ptr_array_add(collector->streams, &source->rings[i]);
        g_autofree char *siblings = file_read_text("/sys/devices/system/cpu/cpu%u/topology/thread_siblings_list", cpu);
        if (collector->cores[i].recorded)
            ring_writer_set_siblings(collector->cores[i].rings[RING_SCHED], siblings);
    }
    source->wait_stacks = wait_stacks_new(collector, bpf_map__fd(source->bpf->maps.wait_rings));
    collector->thread_pointers = (struct thread_pointers){find_thread_pointer, source};
    collector_report(collector, "scheduler", true, NULL, "every switch, wake-up and migration, through BPF");
    return 0;
}

static void summarize(void *source, int64_t start_ns, int64_t end_ns) {
    schedule_summarize(((struct sched *)source)->schedule, start_ns, end_ns);
}

static void stop(void *pointer) {
    struct sched *source = pointer;
    source->collector->thread_pointers = (struct thread_pointers){0};
    schedule_free(source->schedule);
    wait_stacks_free(source->wait_stacks);
    g_hash_table_unref(source->interrupt_names);
    bpf_memory_unmap(&source->events);
    bpf_memory_unmap(&source->controls);
    sched_bpf__destroy(source->bpf);
    g_free(source->rings);
    g_free(source);
}

const struct source_class sched_source = {
    .name = "scheduler",
    .needs_cpus = true,
    .remedy = "it takes CAP_BPF and CAP_PERFMON, or root, and Linux 5.12 or later with BTF",
    .start = start,
    .stop = stop,
    .maintain = maintain,
    .catch_up = catch_up,
    .summarize = summarize,
};
