// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Writes scheduler events to a ring per CPU that the daemon maps and polls. This runs inside the benchmark's context
 * switches, so it takes no lock and wakes nobody: every writer has interrupts off, which makes it the only one. */
#include "faults.bpf.h"
#include "task_id.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile __u32 ring_slots = 1;        /* per CPU; a power of two */
const volatile __u64 sampled_registers = 0; /* tells our samplers from other timers */

enum {
    STORM_ODDS = 128,
    KERNEL_STATE_WAKING = 0x200,
    KERNEL_STATE_RTLOCK_WAIT = 0x1000,
    KERNEL_STATE_FROZEN = 0x8000
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __type(key, __u32);
    __type(value, struct sched_event);
} events SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __type(key, __u32);
    __type(value, struct sched_control);
} controls SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __type(key, __u32);
    __type(value, __u32);
} wait_rings SEC(".maps");

/* By thread id, for the addresses of thread-local variables. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, __u32);
    __type(value, __u64);
} thread_pointers SEC(".maps");

static __always_inline struct sched_control *control_of(__u32 cpu) {
    return bpf_map_lookup_elem(&controls, &cpu);
}

static __always_inline bool append(struct sched_control *control, __u32 cpu, __u32 type, __u32 task, __u32 other) {
    __u64 head = control->head;
    if (head - control->known_tail >= ring_slots) {
        control->known_tail = *(volatile __u64 *)&control->tail;
        if (head - control->known_tail >= ring_slots)
            return false;
    }
    __u32 index = cpu * ring_slots + ((__u32)head & (ring_slots - 1));
    struct sched_event *event = bpf_map_lookup_elem(&events, &index);
    if (!event)
        return false;
    control->work++;
    event->time_ns = control->last_ns = bpf_ktime_get_ns();
    event->task = task | type << SCHED_ID_BITS;
    event->other = other;
    publish(&control->head, head + 1); /* orders the event before the new head */
    return true;
}

static __always_inline bool synchronize(struct sched_control *control, __u32 cpu) {
    if (control->synced)
        return true;
    struct task_struct *current = bpf_get_current_task_btf();
    if (!append(control, cpu, SCHED_EVENT_SYNC, id_of(current), control->dropped))
        return false;
    control->voluntary_switches = current->nvcsw;
    control->running = (__u64)current;
    control->dropped = 0;
    control->synced = 1;
    return true;
}

static __always_inline void emit(struct sched_control *control, __u32 cpu, __u32 type, __u32 task, __u32 other) {
    if (!synchronize(control, cpu) || !append(control, cpu, type, task, other)) {
        control->dropped++;
        control->synced = 0;
    }
}

/* Some kernels report nothing while certain tasks run, not even the switch away from them. */
static __always_inline bool was_seen(struct sched_control *control, __u32 cpu, struct task_struct *current) {
    if (!control->synced || control->running == (__u64)current)
        return control->synced;
    emit(control, cpu, SCHED_EVENT_UNSEEN, id_of(current), 0);
    control->voluntary_switches = current->nvcsw;
    control->running = (__u64)current;
    return false;
}

/* Declares `cpu` and `control`. */
#define THIS_CPU                                     \
    __u32 cpu = bpf_get_smp_processor_id();          \
    struct sched_control *control = control_of(cpu); \
    if (!control)                                    \
        return 0;                                    \
    control->work++

/* A token bucket is stored as the time at which it will be full again. Returns how many tokens it lacks. */
static __always_inline __u64 tokens_used(__u64 full_at_ns, __u64 now_ns, __u64 interval_ns) {
    return full_at_ns > now_ns ? (full_at_ns - now_ns) / interval_ns : 0;
}

static __always_inline void take_token(__u64 *full_at_ns, __u64 now_ns, __u64 interval_ns) {
    *full_at_ns = (*full_at_ns > now_ns ? *full_at_ns : now_ns) + interval_ns;
}

#include "new_code.bpf.h"

#include "interrupts.bpf.h"

#include "long_waits.bpf.h"

/* Sampling every wait that finds a token would favour the first after a pause. So past a burst, the probability halves
 * with every second token used, and the sample carries its odds. A thread's 1st, 2nd, 4th... wait uses a second bucket,
 * so that a storm of switches does not hide threads that seldom block. */
static __always_inline void sample_wait(void *context, struct sched_control *control, struct task_struct *task,
                                        __u64 count) {
    __u64 interval_ns = control->wait_interval_ns, now_ns = control->last_ns;
    if (!interval_ns)
        return;
    bool is_rare = !(count & (count - 1)) && tokens_used(control->rare_waits_full_ns, now_ns, interval_ns) < WAIT_BURST;
    __u64 used = is_rare ? 0 : tokens_used(control->waits_full_ns, now_ns, interval_ns);
    __u32 odds = 1U << (used > WAIT_BURST ? (used - WAIT_BURST) / 2 & 31 : 0);
    if (now_ns * 0x9e3779b97f4a7c15ULL >> 32 & (odds - 1) || !task->mm)
        return;
    /* In a storm, samples are alike and their overhead matters most, so each costs four tokens. */
    take_token(is_rare ? &control->rare_waits_full_ns : &control->waits_full_ns, now_ns,
               odds < STORM_ODDS ? interval_ns : 4 * interval_ns);
    output_wait(context, WAIT_BLOCKING, odds);
    struct waiter *waiter = waiter_of(task);
    if (waiter)
        waiter->sampled_wait = wait_of(task);
}

SEC("tp_btf/sched_switch")
int ringside_switch(__u64 *arguments) {
    struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
    THIS_CPU;
    __u32 state = task_state(previous);
    state = (state & 0xff) | (state & (KERNEL_STATE_WAKING | KERNEL_STATE_FROZEN) ? KERNEL_STATE_INTERRUPTIBLE : 0) |
            (state & KERNEL_STATE_RTLOCK_WAIT ? KERNEL_STATE_UNINTERRUPTIBLE : 0);
    /* The kernel has just counted this switch, so its count says exactly what getrusage will. */
    bool voluntary = was_seen(control, cpu, previous) ? previous->nvcsw != control->voluntary_switches
                                                      : !(__u8)arguments[0] && state;
    if (!voluntary && task_is_throttled(previous))
        state = KERNEL_STATE_THROTTLED;
    emit_interrupt_time(control, cpu);
    emit_work(control, cpu);
    count_faults(control, previous);
    follow_faults(control, next);
    emit(control, cpu, SCHED_EVENT_SWITCH | (voluntary ? SCHED_FLAG : 0), id_of(previous),
         id_of(next) | state << SCHED_ID_BITS);
    if (voluntary)
        sample_wait(arguments, control, previous, previous->nvcsw);
    follow_long_waits(control, previous, next);
    control->voluntary_switches = next->nvcsw;
    control->running = (__u64)next;
    control->softirq = control->interrupt = 0; /* with PREEMPT_RT, a soft interrupt or timer can lose the CPU */
    return 0;
}

static __always_inline void emit_waking(struct sched_control *control, __u32 cpu, struct task_struct *task,
                                        __u32 flag) {
    /* A softirq that follows a hard interrupt is no work of the running task. */
    __u32 source =
        control->interrupt
            ?: control->softirq | (control->softirq && control->soft_is_sequel ? 0 : id_of(bpf_get_current_task_btf()));
    emit(control, cpu, SCHED_EVENT_WAKING | flag, id_of(task), source);
}

SEC("tp_btf/sched_waking")
int ringside_waking(__u64 *arguments) {
    THIS_CPU;
    emit_waking(control, cpu, (void *)arguments[0], 0);
    end_wait(arguments, control, (void *)arguments[0]);
    return 0;
}

SEC("tp_btf/sched_wakeup_new")
int ringside_new(__u64 *arguments) {
    struct task_struct *task = (void *)arguments[0];
    THIS_CPU;
    if (task->cgroups != bpf_get_current_task_btf()->cgroups) /* CLONE_INTO_CGROUP */
        emit(control, cpu, SCHED_EVENT_CGROUP, id_of(task), 0);
    if ((__u32)task->wake_cpu != cpu) /* the kernel reports no migration for this */
        emit(control, cpu, SCHED_EVENT_MIGRATE | SCHED_FLAG, id_of(task), (__u32)task->wake_cpu);
    emit_waking(control, cpu, task, SCHED_FLAG);
    return 0;
}

SEC("tp_btf/sched_migrate_task")
int ringside_migrate(__u64 *arguments) {
    THIS_CPU;
    emit(control, cpu, SCHED_EVENT_MIGRATE, id_of((void *)arguments[0]), (__u32)arguments[1]);
    return 0;
}

SEC("tp_btf/cgroup_attach_task")
int ringside_cgroup(__u64 *arguments) {
    THIS_CPU;
    emit(control, cpu, SCHED_EVENT_CGROUP | ((__u8)arguments[3] ? SCHED_FLAG : 0), id_of((void *)arguments[2]), 0);
    return 0;
}
