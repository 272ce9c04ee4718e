/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of sched.bpf.c that wakes the daemon to open a binary, before a short-lived process or its file can vanish.
 * A wake-up interrupts the workload, so there is none for a mapping as such. There is one for the exec of a file that
 * the daemon does not hold, and one when a process with new code may be sampled. */
#pragma once

/* The daemon keeps a binary open for longer than HELD_NS. */
enum {
    HELD_NS = 1000000000,
    CODE_WAKEUP_INTERVAL_NS = 10000000,
    CODE_WAKEUP_BURST = 32
};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 16); /* the largest page */
} code_wakeups SEC(".maps");

struct file_key {
    __u64 inode, size, generation;
};

/* When the exec of each file last woke the daemon. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1024);
    __type(key, struct file_key);
    __type(value, __u64);
} executed SEC(".maps");

/* By process id: its code, as the daemon was last told of it. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, __u32);
    __type(value, __u64);
} known_code SEC(".maps");

static __always_inline void wake_for_code(void) {
    __u32 nothing = 0;
    bpf_ringbuf_output(&code_wakeups, &nothing, sizeof nothing, BPF_RB_FORCE_WAKEUP);
}

SEC("tp_btf/sched_process_exec")
int ringside_exec(__u64 *arguments) {
    struct inode *inode = ((struct linux_binprm *)arguments[2])->file->f_inode;
    struct file_key key = {inode->i_ino, (__u64)inode->i_size, inode->i_generation};
    __u64 now_ns = bpf_ktime_get_ns(), *last_ns = bpf_map_lookup_elem(&executed, &key);
    if (last_ns && now_ns - *last_ns < HELD_NS)
        return 0;
    bpf_map_update_elem(&executed, &key, &now_ns, BPF_ANY);
    wake_for_code();
    return 0;
}

/* For a timer interrupt. The amount of a process's code shows whether it has mapped any. */
static __always_inline void check_code(struct sched_control *control, struct task_struct *current) {
    __u32 process = (__u32)current->tgid;
    __u64 code = current->mm ? current->mm->exec_vm << 32 | process : 0, now_ns = control->hard_ns;
    if (!code || control->noted_code == code)
        return;
    __u64 *known = bpf_map_lookup_elem(&known_code, &process);
    if (!known || *known != code) {
        if (tokens_used(control->code_wakeups_full_ns, now_ns, CODE_WAKEUP_INTERVAL_NS) >= CODE_WAKEUP_BURST)
            return;
        take_token(&control->code_wakeups_full_ns, now_ns, CODE_WAKEUP_INTERVAL_NS);
        bpf_map_update_elem(&known_code, &process, &code, BPF_ANY);
        wake_for_code();
    }
    control->noted_code = code;
}
