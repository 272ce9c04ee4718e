/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Counts each CPU's page faults from the kernel's counts for its tasks. perf's counter would slow every fault. */
#pragma once

#include "kernel.bpf.h"
#include "shared.h"

static __always_inline void follow_faults(struct sched_control *control, struct task_struct *task) {
    control->faulting = (__u64)task;
    control->task_minor_faults = (__u32)task->min_flt;
    control->task_major_faults = (__u32)task->maj_flt;
}

/* Adds the running task's faults since follow_faults. Interrupts must be off. */
static __always_inline void count_faults(struct sched_control *control, struct task_struct *task) {
    __s32 minor = (__s32)((__u32)task->min_flt - control->task_minor_faults);
    __s32 major = (__s32)((__u32)task->maj_flt - control->task_major_faults);
    if ((minor | major) <= 0 || control->faulting != (__u64)task || control->is_totals_only)
        return;
    control->faults += (__u64)minor + (__u64)major;
    control->major_faults += (__u64)major;
}
