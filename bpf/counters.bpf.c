// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Reads a CPU's counters on that CPU, in a timer interrupt that it takes anyway. A read() from the daemon would
 * send it one more interrupt for each counter. */
#include "kernel.bpf.h"
#include "shared.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __type(key, __u32);
    __type(value, __u32);
} counters SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __type(key, __u32);
    __type(value, struct counter_mailbox);
} mailboxes SEC(".maps");

/* That of sched.bpf.c, if it is loaded. Its program runs just before this one. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct sched_control);
} controls SEC(".maps");

SEC("raw_tp/hrtimer_expire_entry")
int ringside_count(void *arguments) {
    (void)arguments;
    __u32 cpu = bpf_get_smp_processor_id();
    struct counter_mailbox *exchange = bpf_map_lookup_elem(&mailboxes, &cpu);
    if (!exchange)
        return 0;
    __u64 request = *(volatile __u64 *)&exchange->requested;
    if (request == exchange->answered)
        return 0;
    /* A slot without a counter reads as zeros. */
    for (__u32 i = 0; i < COUNTERS_MAX; i++)
        bpf_perf_event_read_value(&counters, cpu * COUNTERS_MAX + i, (void *)&exchange->readings[i],
                                  sizeof exchange->readings[i]);
    struct sched_control *control = bpf_map_lookup_elem(&controls, &cpu);
    if (control) {
        exchange->faults = control->faults;
        exchange->major_faults = control->major_faults;
    }
    exchange->time_ns = bpf_ktime_get_ns();
    publish(&exchange->answered, request); /* orders the readings before the answer */
    return 0;
}
