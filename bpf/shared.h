/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the BPF programs and the daemon share: the layout of the memory that both map. */
#pragma once

#include <linux/types.h>

enum sched_event_type {
    SCHED_EVENT_SWITCH,  /* task: the one that leaves; other: the next; detail: its kernel state, and flag: voluntary */
    SCHED_EVENT_WAKING,  /* task: the one woken; other: the waker, or an IRQ's number; detail: the context; flag: new */
    SCHED_EVENT_MIGRATE, /* task: the one that moves; other: its new CPU; flag: a new task's first placement */
    SCHED_EVENT_CGROUP,  /* task: has changed its cgroup; flag: with its whole process */
    SCHED_EVENT_UNSEEN,  /* task: is found running, although no switch to it was reported */
    SCHED_EVENT_INTERRUPT, /* task: microseconds; detail: the context; other: IRQ number, or 1 for an own softirq */
    SCHED_EVENT_SYNC,      /* task: the one running; other: events dropped since the last of these */
    SCHED_EVENT_WORK,      /* task: how often a program was called or wrote an event, since the last of these */
};

/* Where a wake-up came from. A soft interrupt adds its number. */
enum {
    CONTEXT_TASK,
    CONTEXT_TIMER,
    CONTEXT_IRQ,
    CONTEXT_SOFTIRQ,
    CONTEXT_SAMPLER = 0x40, /* these and later contexts take time, but wake no task */
    CONTEXT_STEAL,
    CONTEXT_NMI
};

/* The low byte of the kernel's task state, with the higher states folded into it. */
enum {
    KERNEL_STATE_INTERRUPTIBLE = 0x01,
    KERNEL_STATE_UNINTERRUPTIBLE = 0x02,
    KERNEL_STATE_STOPPED = 0x0c,
    KERNEL_STATE_PARKED = 0x40,
    KERNEL_STATE_DEAD = 0x80,
    KERNEL_STATE_THROTTLED = 0x43, /* ours: no task has these bits together */
};

/* Ids take 24 bits. 0 is the idle task, and SCHED_ID_HIDDEN marks a task outside the daemon's PID namespace. */
enum {
    SCHED_ID_BITS = 24,
    SCHED_ID_MASK = (1 << SCHED_ID_BITS) - 1,
    SCHED_ID_HIDDEN = 1 << 23,
    SCHED_FLAG = 0x80
};

enum {
    INTERRUPT_QUANTUM_NS = 100000,
    WORK_QUANTUM = 2048,
    WAIT_BURST = 24
};

/* A wait of LONG_WAIT_NS keeps its stack. Its length is measured between two clocks, which agree within the slack. A
 * waker's sample also serves for those that it wakes within WAKER_SAMPLE_NS. */
enum {
    LONG_WAIT_NS = 20000000,
    LONG_WAIT_SLACK_NS = 2000000,
    WAKER_SAMPLE_NS = 100000
};

enum wait_moment {
    WAIT_BLOCKING,
    WAIT_RESUMING,
    WAIT_WAKING,
    WAIT_MOMENT_COUNT
};

/* The raw data of an off-CPU sample. */
struct wait_sample {
    __u32 odds, moment;
};

struct sched_event {
    __u64 time_ns;
    __u32 task;  /* above the id: the type, or'ed with SCHED_FLAG */
    __u32 other; /* above the id: the detail. SYNC uses all 32 bits for its count */
};

/* One per CPU. The two sides write to different cache lines, and a switch uses three. */
struct sched_control {
    __u64 head;
    __u64 known_tail;         /* cached `tail`, read again only when the ring seems full */
    __u64 voluntary_switches; /* of the running task, when it got the CPU */
    __u64 running;            /* that task's address, only for comparison */
    __u32 work;
    __u32 synced;             /* 0 at the start and after a drop: the next record must be a SYNC */
    __u32 interrupt, softirq; /* the `other` word of a wake-up in that context, while one is being handled */
    __u64 last_ns;            /* of the last event */
    __u64 owed_ns;            /* interrupt time not yet reported in an event */

    __u64 faulting; /* the address of the task whose counts of faults follow */
    __u32 task_minor_faults, task_major_faults;
    __u64 faults, major_faults; /* the CPU's */
    __u64 waits_full_ns, rare_waits_full_ns;
    __u32 wait_interval_ns, is_totals_only; /* set by the daemon, rarely */
    __u32 dropped;
    __u32 owed_source;

    __u64 hard_ns, soft_ns; /* when the current interrupt began; between hard ones, when the last ended */
    __u64 steal_ns;
    __u64 noted_thread; /* the last stored thread pointer, mixed with its thread's id */
    __u64 noted_code, code_wakeups_full_ns;
    __u16 random;
    __u16 brief_sequels; /* a bit for each softirq that was one, since the last hard interrupt */
    __u8 soft_is_sequel;
    __u8 soft_weight; /* the current softirq's weight; 0 if it is not timed */
    __u8 own_softs;   /* since the last hard interrupt, up to a burst */
    __u8 soft_timers; /* a stack of bits, one for each timer being run: whether it is a soft one */
    __u64 nmi_paid_ns;

    __u64 arrived, arrived_ns; /* the address of the task that last got the CPU, and when */
    __u64 clock_offset_ns;     /* from the scheduler's clock to ours */
    __u64 resumes_long_wait, long_waits_full_ns;
    __u64 sampled_waker, waker_sampled_ns;
    __u64 long_waits_padding;

    __u64 nmi_ns; /* NMIs write only this, and nothing else writes it */
    __u8 nmi_padding[56];
    __u64 tail;
    __u8 tail_padding[56];
};

/* The kernel's counts for a task since it began. */
struct task_reading {
    __u64 time_ns;
    __u32 task, cpu;
    __u64 voluntary, involuntary, migrations, running_ns, waiting_ns, minor_faults, major_faults;
    __u64 is_exiting;
};

enum {
    COUNTERS_MAX = 24
};

struct counter_reading {
    __u64 value, enabled_ns, running_ns;
};

/* One per CPU. The daemon raises `requested`; the CPU reads its counters, and then sets `answered` to it. */
struct counter_mailbox {
    __u64 requested, answered, time_ns;
    __u64 faults, major_faults; /* as in the sched_control */
    struct counter_reading readings[COUNTERS_MAX];
};

enum {
    KERNEL_TEXT_BYTES = 320
};

/* The operations are those of the format's enum disk_operation. */
enum {
    DISK_KEYS_MAX = 2048,
    BIO_FLUSH = 2,
    BIO_OTHER = 3
};

struct disk_key {
    __u32 task, operation;
    char device[24];
};

struct disk_use {
    __u64 requests, bytes, first_ns, last_ns;
};
