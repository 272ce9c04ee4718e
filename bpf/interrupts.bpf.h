/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of sched.bpf.c that tracks interrupts, to time them and so that their wake-ups are not blamed on the
 * interrupted task. An event for each would swamp the ring. So time is accumulated, and the interrupt that completes a
 * quantum is charged with all of it, which is unbiased. */
#pragma once

/* A softirq this soon after a hard interrupt is its follow-up. Any other is the running task's own, raised by its
 * calls. So is one that repeats a brief follow-up, since a handler raises itself again only when it has run out of
 * budget. */
enum {
    FOLLOW_UP_NS = 20000
};

/* A server on loopback raises a softirq for each packet, and reading the clock is most of their cost here. So after a
 * burst of a task's own softirqs with no hard interrupt between them, a random one in OWN_SOFT_ODDS is timed, and
 * weighted to match. */
enum {
    OWN_SOFT_BURST = 8,
    OWN_SOFT_ODDS = 8
};

static __always_inline void add_interrupt_time(struct sched_control *control, __u64 ns, __u32 source) {
    if (control->owed_ns < INTERRUPT_QUANTUM_NS)
        control->owed_source = source;
    control->owed_ns += ns;
}

/* Interrupts must be off. */
static __always_inline void emit_interrupt_time(struct sched_control *control, __u32 cpu) {
    if (control->owed_ns < INTERRUPT_QUANTUM_NS)
        return;
    emit(control, cpu, SCHED_EVENT_INTERRUPT, (__u32)(control->owed_ns / 1000) & SCHED_ID_MASK, control->owed_source);
    control->owed_ns %= 1000;
}

/* Likewise. */
static __always_inline void emit_work(struct sched_control *control, __u32 cpu) {
    __u32 work = control->work;
    if (work < WORK_QUANTUM)
        return;
    control->work = 0;
    emit(control, cpu, SCHED_EVENT_WORK, work & SCHED_ID_MASK, 0);
}

static __always_inline void begin_hard(struct sched_control *control, __u32 source) {
    control->interrupt = source;
    control->hard_ns = bpf_ktime_get_ns();
}

static __always_inline void end_hard(struct sched_control *control) {
    __u64 now_ns = bpf_ktime_get_ns(), ns = now_ns - control->hard_ns;
    if (!control->interrupt)
        return;
    add_interrupt_time(control, ns, control->interrupt);
    control->soft_ns += ns; /* exclude it from an enclosing softirq's time */
    control->hard_ns = now_ns;
    control->interrupt = 0;
    control->own_softs = 0;
    control->brief_sequels = 0;
}

static __always_inline void emit_steal_time(struct sched_control *control, __u32 cpu, struct task_struct *current) {
    __u64 total_ns = task_steal_ns(current), ns = total_ns - control->steal_ns;
    if (!total_ns || ns < INTERRUPT_QUANTUM_NS)
        return;
    if (control->steal_ns)
        emit(control, cpu, SCHED_EVENT_INTERRUPT, (__u32)(ns / 1000) & SCHED_ID_MASK, CONTEXT_STEAL << SCHED_ID_BITS);
    control->steal_ns = total_ns;
}

static __always_inline void emit_nmi_time(struct sched_control *control, __u32 cpu) {
    __u64 ns = *(volatile __u64 *)&control->nmi_ns - control->nmi_paid_ns;
    if (ns < INTERRUPT_QUANTUM_NS)
        return;
    emit(control, cpu, SCHED_EVENT_INTERRUPT, (__u32)(ns / 1000) & SCHED_ID_MASK, CONTEXT_NMI << SCHED_ID_BITS);
    control->nmi_paid_ns += ns - ns % 1000;
}

/* Every timer sample comes through a timer interrupt, so this runs before a thread is sampled. */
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
    THIS_CPU;
    begin_hard(control, CONTEXT_TIMER << SCHED_ID_BITS);
    /* A soft timer runs with interrupts on, so it must write no event. By its end it may have been freed. */
    bool is_soft = ((struct hrtimer *)arguments[0])->is_soft;
    control->soft_timers = (__u8)(control->soft_timers << 1 | is_soft);
    if (is_soft)
        return 0;
    struct task_struct *current = bpf_get_current_task_btf();
    note_thread_pointer(control, current);
    check_code(control, current);
    count_faults(control, current);
    follow_faults(control, current);
    if (!was_seen(control, cpu, current))
        synchronize(control, cpu); /* names the running task on a CPU that never switches */
    return 0;
}

SEC("tp_btf/hrtimer_expire_exit")
int ringside_timer_end(__u64 *arguments) {
    THIS_CPU;
    bool was_below_quantum = control->owed_ns < INTERRUPT_QUANTUM_NS;
    end_hard(control);
    bool is_soft = control->soft_timers & 1;
    control->soft_timers >>= 1;
    if (is_soft || control->softirq)
        return 0;
    if (was_below_quantum && control->owed_ns >= INTERRUPT_QUANTUM_NS &&
        timer_samples_registers(arguments[0], sampled_registers))
        control->owed_source = CONTEXT_SAMPLER << SCHED_ID_BITS;
    emit_interrupt_time(control, cpu);
    emit_steal_time(control, cpu, bpf_get_current_task_btf());
    emit_nmi_time(control, cpu);
    emit_work(control, cpu);
    return 0;
}

#ifdef __TARGET_ARCH_x86
/* A PMU's samples come as NMIs. One may interrupt any of these programs, so it only adds up its time. */
SEC("tp_btf/nmi_handler")
int ringside_nmi(__u64 *arguments) {
    struct sched_control *control = control_of(bpf_get_smp_processor_id());
    if (control)
        control->nmi_ns += arguments[1];
    return 0;
}
#endif

SEC("tp_btf/irq_handler_entry")
int ringside_irq(__u64 *arguments) {
    THIS_CPU;
    begin_hard(control, CONTEXT_IRQ << SCHED_ID_BITS | ((__u32)arguments[0] & SCHED_ID_MASK));
    return 0;
}

SEC("tp_btf/irq_handler_exit")
int ringside_irq_end(__u64 *arguments) {
    (void)arguments;
    THIS_CPU;
    end_hard(control);
    emit_interrupt_time(control, cpu);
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
    THIS_CPU;
    control->soft_weight = weigh_soft(control);
    if (control->soft_weight) {
        control->soft_ns = bpf_ktime_get_ns();
        control->soft_is_sequel =
            control->soft_ns - control->hard_ns < FOLLOW_UP_NS && !(control->brief_sequels & soft_bit(arguments));
        control->own_softs += !control->soft_is_sequel && control->own_softs < OWN_SOFT_BURST;
    }
    control->softirq = (CONTEXT_SOFTIRQ + (__u32)arguments[0]) << SCHED_ID_BITS;
    return 0;
}

SEC("tp_btf/softirq_exit")
int ringside_soft_end(__u64 *arguments) {
    THIS_CPU;
    if (control->soft_weight) {
        __u64 now_ns = bpf_ktime_get_ns();
        if (control->softirq && now_ns > control->soft_ns)
            add_interrupt_time(control, (now_ns - control->soft_ns) * control->soft_weight,
                               control->softirq | !control->soft_is_sequel);
        if (control->soft_is_sequel)
            control->hard_ns = now_ns;
        if (control->soft_is_sequel && now_ns - control->soft_ns < FOLLOW_UP_NS)
            control->brief_sequels |= soft_bit(arguments);
    }
    control->softirq = 0;
    return 0;
}
