/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The few kernel types that the programs read, and where kernels and architectures differ. libbpf finds each member
 * in the running kernel, so that building needs no kernel headers and no BTF. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define KERNEL_TYPE __attribute__((preserve_access_index))

struct ns_common {
    unsigned int inum;
} KERNEL_TYPE;

struct pid_namespace {
    struct ns_common ns;
} KERNEL_TYPE;

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
} KERNEL_TYPE;

struct css_set;

struct thread_struct {
    unsigned long fsbase;
} KERNEL_TYPE;

struct rq {
    __u64 prev_steal_time, prev_steal_time_rq;
} KERNEL_TYPE;

struct cfs_rq {
    struct rq *rq;
    int throttle_count;
} KERNEL_TYPE;

struct sched_entity {
    __u64 sum_exec_runtime, prev_sum_exec_runtime, nr_migrations;
    struct cfs_rq *cfs_rq;
} KERNEL_TYPE;

struct hrtimer {
    __u8 is_soft;
} KERNEL_TYPE;

struct hw_perf_event {
    struct hrtimer hrtimer;
} KERNEL_TYPE;

struct perf_event_attr {
    __u32 type;
    __u64 sample_regs_user;
} KERNEL_TYPE;

struct perf_event {
    struct perf_event_attr attr;
    struct hw_perf_event hw;
} KERNEL_TYPE;

struct mm_struct {
    unsigned long exec_vm;
} KERNEL_TYPE;

struct inode {
    unsigned long i_ino;
    long long i_size;
    __u32 i_generation;
} KERNEL_TYPE;

struct file {
    struct inode *f_inode;
} KERNEL_TYPE;

struct linux_binprm {
    struct file *file;
} KERNEL_TYPE;

struct sched_info {
    unsigned long long run_delay, last_arrival;
} KERNEL_TYPE;

struct task_struct {
    unsigned int __state;
    int pid, tgid;
    int wake_cpu;
    unsigned long nvcsw, nivcsw, min_flt, maj_flt;
    struct sched_info sched_info;
    struct pid *thread_pid;
    struct task_struct *group_leader;
    struct css_set *cgroups;
    struct thread_struct thread;
    struct sched_entity se;
    struct mm_struct *mm;
} KERNEL_TYPE;

/* Before Linux 5.14. */
struct task_struct___old {
    long state;
} KERNEL_TYPE;

static __always_inline __u32 task_state(struct task_struct *task) {
    if (bpf_core_field_exists(task->__state))
        return task->__state;
    return (__u32)((struct task_struct___old *)task)->state;
}

/* The base of %fs on x86-64; elsewhere 0. */
static __always_inline __u64 task_thread_pointer(struct task_struct *task) {
    return bpf_core_field_exists(task->thread.fsbase) ? task->thread.fsbase : 0;
}

/* Whether the task's cgroup, or one above it, has used up its CPU quota on this CPU. */
static __always_inline bool task_is_throttled(struct task_struct *task) {
    return bpf_core_field_exists(task->se.cfs_rq) && bpf_core_field_exists(task->se.cfs_rq->throttle_count) &&
           task->se.cfs_rq->throttle_count > 0;
}

/* The total steal time of the running task's CPU; 0 if the kernel does not count it. */
static __always_inline __u64 task_steal_ns(struct task_struct *task) {
    if (!bpf_core_field_exists(task->se.cfs_rq) || !bpf_core_field_exists(task->se.cfs_rq->rq->prev_steal_time))
        return 0;
    /* Without CONFIG_PARAVIRT_TIME_ACCOUNTING there is only the count of /proc/stat, which each tick updates. */
    if (!bpf_core_field_exists(task->se.cfs_rq->rq->prev_steal_time_rq))
        return task->se.cfs_rq->rq->prev_steal_time;
    return task->se.cfs_rq->rq->prev_steal_time_rq;
}

/* Whether a timer is that of a perf event which samples these registers. Of any other timer, this reads garbage. */
static __always_inline bool timer_samples_registers(__u64 timer, __u64 registers) {
    struct perf_event *event = 0;
    event = (struct perf_event *)(timer - bpf_core_field_offset(event->hw.hrtimer));
    return BPF_CORE_READ(event, attr.sample_regs_user) == registers;
}

#ifndef __TARGET_ARCH_x86
extern const int LINUX_KERNEL_VERSION __kconfig;

/* Stays empty. Only its locks are used, as memory barriers. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 4096);
    __type(key, __u32);
    __type(value, __u32);
} barriers SEC(".maps");
#endif

/* A store with release ordering. */
static __always_inline void publish(__u64 *target, __u64 value) {
#ifdef __TARGET_ARCH_x86
    __asm__ volatile("" ::: "memory"); /* x86 keeps stores in order, and an atomic would cost as much as the rest */
#else
    if (LINUX_KERNEL_VERSION >= KERNEL_VERSION(5, 18, 0)) {
        __sync_lock_test_and_set(target, value);
        return;
    }
    /* The JIT of older kernels has no atomic exchange. Each deletion takes and releases a lock, and a release followed
     * by an acquire is a full barrier. */
    __u32 cpu = bpf_get_smp_processor_id();
    bpf_map_delete_elem(&barriers, &cpu);
    bpf_map_delete_elem(&barriers, &cpu);
#endif
    *(volatile __u64 *)target = value;
}
