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

struct task_struct {
    unsigned int __state;
    int pid;
    unsigned long nvcsw;
    struct pid *thread_pid;
    struct css_set *cgroups;
    struct thread_struct thread;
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

/* Stores a value after everything that was written before it, as seen from another core. */
static __always_inline void publish(__u64 *target, __u64 value) {
#ifdef __TARGET_ARCH_x86
    __asm__ volatile("" ::: "memory"); /* x86 keeps stores in order, and an atomic would cost as much as the rest */
    *(volatile __u64 *)target = value;
#else
    __sync_lock_test_and_set(target, value);
#endif
}
