// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Wakes the daemon when the ticks of 8 ms in a row find a task on an armed CPU; less may be housekeeping. A CPU's
 * tick resumes when it has work, so this is soon enough. Unlike a check at each context switch, it adds nothing to a
 * benchmark's switches. */
#include "kernel.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* By CPU. The daemon sets it, and the program clears it when it wakes the daemon. */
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

/* When the ticks that found a task in a row began and ended. */
struct busy_ticks {
    __u64 first_ns, last_ns;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct busy_ticks);
} found SEC(".maps");

/* Ticks are 1 to 10 ms apart, and a little late or early. */
enum {
    SUSTAINED_NS = 7500000,
    TICK_MAX_NS = 11000000
};

SEC("raw_tp/hrtimer_expire_entry")
int ringside_rouse(void *arguments) {
    (void)arguments;
    __u32 cpu = bpf_get_smp_processor_id();
    __u64 *is_armed = bpf_map_lookup_elem(&armed, &cpu);
    if (!is_armed || !*is_armed || !(__u32)bpf_get_current_pid_tgid())
        return 0;
    __u32 only = 0;
    struct busy_ticks *ticks = bpf_map_lookup_elem(&found, &only);
    if (!ticks)
        return 0;
    __u64 now_ns = bpf_ktime_get_ns();
    if (now_ns - ticks->last_ns > TICK_MAX_NS)
        ticks->first_ns = now_ns;
    ticks->last_ns = now_ns;
    if (now_ns - ticks->first_ns < SUSTAINED_NS)
        return 0;
    *is_armed = 0;
    bpf_ringbuf_output(&bell, &cpu, sizeof cpu, BPF_RB_FORCE_WAKEUP);
    return 0;
}
