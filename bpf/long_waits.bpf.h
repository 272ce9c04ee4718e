/* SPDX-License-Identifier: MIT OR GPL-2.0-only */

/* The part of sched.bpf.c that keeps the stacks of long waits. That a wait is long is known only at its end. So the
 * waker is sampled then, and the waiter as it resumes, unless it was sampled as it blocked. */

enum {
    WAITER_SLOTS = 4096,
    LONG_WAIT_BURST = 256,
    LONG_WAITS_PER_WAIT = 5,
    RUN_WAIT_INTERVAL_NS = 10000000
};

/* By the low bits of a task's id. A switch reads it only after a long time off the CPU. */
struct waiter {
    __u32 sampled_wait; /* the id and the count of switches, of the last wait that was sampled as it began */
    __u32 resuming;     /* the id of a task that is to be sampled */
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, WAITER_SLOTS);
    __type(key, __u32);
    __type(value, struct waiter);
} waiters SEC(".maps");

static __always_inline struct waiter *waiter_of(struct task_struct *task) {
    __u32 slot = (__u32)task->pid % WAITER_SLOTS;
    return bpf_map_lookup_elem(&waiters, &slot);
}

static __always_inline __u32 wait_of(struct task_struct *task) {
    return (__u32)task->pid / WAITER_SLOTS << 22 ^ (__u32)task->nvcsw;
}

static __always_inline void output_wait(void *context, enum wait_moment moment, __u32 odds) {
    struct wait_sample sample = {odds, moment};
    bpf_perf_event_output(context, &wait_rings, BPF_F_CURRENT_CPU, &sample, sizeof sample);
}

/* The kernel has the time at which a task last got a CPU, on the scheduler's clock. That spares each switch a write to
 * memory that its waker would have to read. */
static __always_inline __s64 ns_since_arrival(struct sched_control *control, struct task_struct *task) {
    return bpf_core_field_exists(task->sched_info)
               ? (__s64)(control->last_ns - control->clock_offset_ns - task->sched_info.last_arrival)
               : 0;
}

static __always_inline void follow_long_waits(struct sched_control *control, struct task_struct *previous,
                                              struct task_struct *next) {
    if (bpf_core_field_exists(previous->sched_info) && previous->pid && control->arrived == (__u64)previous)
        control->clock_offset_ns = control->arrived_ns - previous->sched_info.last_arrival;
    control->arrived = (__u64)next;
    control->arrived_ns = control->last_ns;
    struct waiter *waiter =
        next->pid && ns_since_arrival(control, next) >= LONG_WAIT_NS - LONG_WAIT_SLACK_NS ? waiter_of(next) : 0;
    control->resumes_long_wait = waiter && waiter->resuming == (__u32)next->pid;
    if (waiter && control->resumes_long_wait)
        waiter->resuming = 0;
}

/* A timer ends a sleep, which is sampled only in a run, and while there are tokens to spare. */
static __always_inline void end_wait(void *context, struct sched_control *control, struct task_struct *task) {
    __s64 ns = ns_since_arrival(control, task);
    if (ns < LONG_WAIT_NS - LONG_WAIT_SLACK_NS ||
        ns - (__s64)(task->se.sum_exec_runtime - task->se.prev_sum_exec_runtime) < LONG_WAIT_NS - LONG_WAIT_SLACK_NS)
        return;
    __u64 interval_ns = control->wait_interval_ns / LONG_WAITS_PER_WAIT, now_ns = control->last_ns;
    struct waiter *waiter = waiter_of(task);
    bool is_sleep = control->interrupt == CONTEXT_TIMER << SCHED_ID_BITS;
    if (!waiter || !interval_ns || !task->mm || (is_sleep && control->wait_interval_ns > RUN_WAIT_INTERVAL_NS) ||
        tokens_used(control->long_waits_full_ns, now_ns, interval_ns) >=
            (is_sleep ? LONG_WAIT_BURST / 4 : LONG_WAIT_BURST))
        return;
    bool lacks_stack = waiter->sampled_wait != wait_of(task);
    bool has_waker = !control->interrupt && !(control->softirq && control->soft_is_sequel) &&
                     bpf_get_current_task_btf()->mm &&
                     (control->sampled_waker != (__u64)bpf_get_current_task_btf() ||
                      now_ns - control->waker_sampled_ns > WAKER_SAMPLE_NS);
    if (lacks_stack || has_waker)
        take_token(&control->long_waits_full_ns, now_ns, interval_ns);
    if (lacks_stack)
        waiter->resuming = (__u32)task->pid;
    if (!has_waker)
        return;
    control->sampled_waker = (__u64)bpf_get_current_task_btf();
    control->waker_sampled_ns = now_ns;
    output_wait(context, WAIT_WAKING, 1);
}

static __always_inline int sample_resumed(void *context) {
    struct sched_control *control = control_of(bpf_get_smp_processor_id());
    if (!control || !control->resumes_long_wait)
        return 0;
    control->resumes_long_wait = 0;
    output_wait(context, WAIT_RESUMING, 1);
    return 0;
}

/* The daemon attaches the first of these that the kernel has: sched_exit_tp, or a probe of finish_task_switch. */
SEC("raw_tp")
int ringside_resume(void *context) {
    return sample_resumed(context);
}

SEC("kprobe")
int ringside_finish(void *context) {
    return sample_resumed(context);
}
