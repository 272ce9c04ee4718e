// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Wakes the daemon when a timer interrupt finds a task on a core that it has left alone. A core's tick resumes with its
 * work, so this is soon enough, and unlike a check at each switch it adds nothing to a benchmark's. */
#include "kernel.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* By CPU. The daemon sets it, and the core clears it as it rings. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __type(key, __u32);
    __type(value, __u64);
} armed SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 16); /* the largest page */
} bell SEC(".maps");

SEC("raw_tp/hrtimer_expire_entry")
int ringside_rouse(void *arguments) {
    (void)arguments;
    __u32 cpu = bpf_get_smp_processor_id();
    __u64 *is_armed = bpf_map_lookup_elem(&armed, &cpu);
    if (!is_armed || !*is_armed || !(__u32)bpf_get_current_pid_tgid())
        return 0;
    *is_armed = 0;
    bpf_ringbuf_output(&bell, &cpu, sizeof cpu, BPF_RB_FORCE_WAKEUP);
    return 0;
}
