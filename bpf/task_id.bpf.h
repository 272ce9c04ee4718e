/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A task's id as the daemon sees it. */
#pragma once

#include "kernel.bpf.h"
#include "shared.h"

const volatile __u32 namespace_inode = 0; /* of the daemon's PID namespace; 0 for the initial one */

enum {
    NAMESPACE_DEPTH_MAX = 8
};

static __noinline __u32 id_in_namespace(struct task_struct *task) {
    struct pid *pid = task->thread_pid;
    /* A thread that has been reaped has no ids left. The daemon knows which task was running. */
    if (!pid)
        return SCHED_ID_HIDDEN;
    __u32 depth = pid->level;
    for (__u32 level = 1; level <= NAMESPACE_DEPTH_MAX && level <= depth; level++) {
        struct upid id = {0};
        bpf_probe_read_kernel(&id, sizeof id, (char *)pid + bpf_core_field_offset(pid->numbers) + level * sizeof id);
        struct pid_namespace *namespace = id.ns;
        if (BPF_CORE_READ(namespace, ns.inum) == namespace_inode)
            return (__u32)id.nr;
    }
    return SCHED_ID_HIDDEN | (__u32)task->pid;
}

static __always_inline __u32 id_of(struct task_struct *task) {
    __u32 id = (__u32)task->pid;
    return namespace_inode && id ? id_in_namespace(task) : id;
}
