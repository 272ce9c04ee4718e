// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Reads the kernel's own counts for each task, in place of scheduler events. It costs a context switch nothing. */
#include "task_id.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct seq_file;

struct bpf_iter_meta {
    struct seq_file *seq;
} KERNEL_TYPE;

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
} KERNEL_TYPE;

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} exits SEC(".maps");

__u64 dropped_exits = 0;

static __always_inline struct task_reading read_task(struct task_struct *task) {
    return (struct task_reading){bpf_ktime_get_ns(),
                                 id_of(task),
                                 (__u32)task->wake_cpu,
                                 task->nvcsw,
                                 task->nivcsw,
                                 task->se.nr_migrations,
                                 task->se.sum_exec_runtime,
                                 task->sched_info.run_delay,
                                 task->min_flt,
                                 task->maj_flt,
                                 false};
}

SEC("iter/task")
int ringside_totals(struct bpf_iter__task *context) {
    struct task_struct *task = context->task;
    if (!task)
        return 0;
    struct task_reading reading = read_task(task);
    bpf_seq_write(context->meta->seq, &reading, sizeof reading);
    return 0;
}

static __always_inline int send_last(struct task_struct *task, __u64 switches_to_come) {
    struct task_reading reading = read_task(task);
    reading.voluntary += switches_to_come;
    reading.is_exiting = true;
    if (bpf_ringbuf_output(&exits, &reading, sizeof reading, BPF_RB_NO_WAKEUP) != 0)
        __sync_fetch_and_add(&dropped_exits, 1);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int ringside_exit(__u64 *arguments) {
    return send_last((void *)arguments[0], 1);
}

/* Only now do the counts include its last time slice, but a query may not wait so long. */
SEC("tp_btf/sched_process_free")
int ringside_free(__u64 *arguments) {
    return send_last((void *)arguments[0], 0);
}
