/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of sched.bpf.c that follows interrupts: so that their wake-ups are not blamed on the task that they hit,
 * and to time them. An event for each would swamp the rest. So time is added up, and whichever interrupt completes a
 * quantum is charged with it, which favours none. */
#pragma once

/* A soft interrupt this soon after a hard one is its sequel. Any other was raised by the running task's own calls,
 * and so was one that repeats a brief sequel: a handler raises itself again only when it has run out of budget. */
enum {
    SEQUEL_NS = 20000
};

/* A server on loopback raises one for each packet, and reading the clock is most of what they cost here. So after a
 * burst of a task's own with no hard interrupt between them, one in a few is timed, at random, and stands for all. */
enum {
    OWN_SOFT_BURST = 8,
    OWN_SOFT_ODDS = 8
};

static __always_inline void owe(struct sched_control *control, __u64 ns, __u32 source) {
    if (control->owed_ns < INTERRUPT_QUANTUM_NS)
        control->owed_source = source;
    control->owed_ns += ns;
}

/* Interrupts must be off. */
static __always_inline void pay(struct sched_control *control, __u32 cpu) {
    if (control->owed_ns < INTERRUPT_QUANTUM_NS)
        return;
    emit(control, cpu, SCHED_EVENT_INTERRUPT, (__u32)(control->owed_ns / 1000) & SCHED_ID_MASK, control->owed_source);
    control->owed_ns %= 1000;
}

static __always_inline void begin_hard(struct sched_control *control, __u32 source) {
    control->interrupt = source;
    control->hard_ns = bpf_ktime_get_ns();
}

static __always_inline void end_hard(struct sched_control *control) {
    __u64 now_ns = bpf_ktime_get_ns(), ns = now_ns - control->hard_ns;
    if (!control->interrupt)
        return;
    owe(control, ns, control->interrupt);
    control->soft_ns += ns; /* not also the time of a soft interrupt around it */
    control->hard_ns = now_ns;
    control->interrupt = 0;
    control->own_softs = 0;
    control->brief_sequels = 0;
}

static __always_inline void note_steal(struct sched_control *control, __u32 cpu, struct task_struct *current) {
    __u64 total_ns = task_steal_ns(current), ns = total_ns - control->steal_ns;
    if (!total_ns || ns < INTERRUPT_QUANTUM_NS)
        return;
    if (control->steal_ns)
        emit(control, cpu, SCHED_EVENT_INTERRUPT, (__u32)(ns / 1000) & SCHED_ID_MASK, CONTEXT_STEAL << SCHED_ID_BITS);
    control->steal_ns = total_ns;
}

static __always_inline void pay_for_nmis(struct sched_control *control, __u32 cpu) {
    __u64 ns = *(volatile __u64 *)&control->nmi_ns - control->nmi_paid_ns;
    if (ns < INTERRUPT_QUANTUM_NS)
        return;
    emit(control, cpu, SCHED_EVENT_INTERRUPT, (__u32)(ns / 1000) & SCHED_ID_MASK, CONTEXT_NMI << SCHED_ID_BITS);
    control->nmi_paid_ns += ns - ns % 1000;
}

/* Every timer sample comes through a timer interrupt, so a sampled thread has been here first. */
static __always_inline void note_thread_pointer(struct sched_control *control, struct task_struct *current) {
    __u64 pointer = task_thread_pointer(current), mark = pointer ^ (__u64)current->pid << 40;
    if (!pointer || control->noted_thread == mark)
        return;
    control->noted_thread = mark;
    __u32 id = id_of(current);
    __u64 *known = bpf_map_lookup_elem(&thread_pointers, &id);
    if (!known || *known != pointer)
        bpf_map_update_elem(&thread_pointers, &id, &pointer, BPF_ANY);
}

SEC("tp_btf/hrtimer_expire_entry")
int ringside_timer(__u64 *arguments) {
    THIS_CORE;
    begin_hard(control, CONTEXT_TIMER << SCHED_ID_BITS);
    /* A soft timer runs with interrupts on, so it must write no event. By its end it may have been freed. */
    bool is_soft = ((struct hrtimer *)arguments[0])->is_soft;
    control->soft_timers = (__u8)(control->soft_timers << 1 | is_soft);
    if (is_soft)
        return 0;
    struct task_struct *current = bpf_get_current_task_btf();
    note_thread_pointer(control, current);
    if (!was_seen(control, cpu, current))
        synchronize(control, cpu); /* names the running task on a core that never switches */
    return 0;
}

SEC("tp_btf/hrtimer_expire_exit")
int ringside_timer_end(__u64 *arguments) {
    THIS_CORE;
    bool was_short = control->owed_ns < INTERRUPT_QUANTUM_NS;
    end_hard(control);
    bool is_soft = control->soft_timers & 1;
    control->soft_timers >>= 1;
    if (is_soft || control->softirq)
        return 0;
    if (was_short && control->owed_ns >= INTERRUPT_QUANTUM_NS &&
        timer_samples_registers(arguments[0], sampled_registers))
        control->owed_source = CONTEXT_SAMPLER << SCHED_ID_BITS;
    pay(control, cpu);
    note_steal(control, cpu, bpf_get_current_task_btf());
    pay_for_nmis(control, cpu);
    return 0;
}

#ifdef __TARGET_ARCH_x86
/* A PMU's samples come as NMIs. One may interrupt any of these programs, so it only adds up its time. */
SEC("tp_btf/nmi_handler")
int ringside_nmi(__u64 *arguments) {
    THIS_CORE;
    control->nmi_ns += arguments[1];
    return 0;
}
#endif

SEC("tp_btf/irq_handler_entry")
int ringside_irq(__u64 *arguments) {
    THIS_CORE;
    begin_hard(control, CONTEXT_IRQ << SCHED_ID_BITS | ((__u32)arguments[0] & SCHED_ID_MASK));
    return 0;
}

SEC("tp_btf/irq_handler_exit")
int ringside_irq_end(__u64 *arguments) {
    (void)arguments;
    THIS_CORE;
    end_hard(control);
    pay(control, cpu);
    return 0;
}

static __always_inline __u16 soft_bit(const __u64 *arguments) {
    return (__u16)(1U << (arguments[0] & 15));
}

static __always_inline __u8 weigh_soft(struct sched_control *control) {
    if (control->own_softs < OWN_SOFT_BURST)
        return 1;
    control->random = (__u16)(control->random * 25173 + 13849);
    return (control->random >> 13) % OWN_SOFT_ODDS ? 0 : OWN_SOFT_ODDS;
}

SEC("tp_btf/softirq_entry")
int ringside_soft(__u64 *arguments) {
    THIS_CORE;
    control->soft_weight = weigh_soft(control);
    if (control->soft_weight) {
        control->soft_ns = bpf_ktime_get_ns();
        control->soft_is_sequel =
            control->soft_ns - control->hard_ns < SEQUEL_NS && !(control->brief_sequels & soft_bit(arguments));
        control->own_softs += !control->soft_is_sequel && control->own_softs < OWN_SOFT_BURST;
    }
    control->softirq = (CONTEXT_SOFTIRQ + (__u32)arguments[0]) << SCHED_ID_BITS;
    return 0;
}

SEC("tp_btf/softirq_exit")
int ringside_soft_end(__u64 *arguments) {
    THIS_CORE;
    if (control->soft_weight) {
        __u64 now_ns = bpf_ktime_get_ns();
        if (control->softirq && now_ns > control->soft_ns)
            owe(control, (now_ns - control->soft_ns) * control->soft_weight,
                control->softirq | !control->soft_is_sequel);
        if (control->soft_is_sequel)
            control->hard_ns = now_ns;
        if (control->soft_is_sequel && now_ns - control->soft_ns < SEQUEL_NS)
            control->brief_sequels |= soft_bit(arguments);
    }
    control->softirq = 0;
    return 0;
}
