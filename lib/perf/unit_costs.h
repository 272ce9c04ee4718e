/* What the kernel's part in recording costs on this host. It differs tenfold between bare metal and a nested virtual
 * machine, so it is derived from the time of similar work. docs/internals/overhead.md has the method. */
#pragma once

#include <stdint.h>

struct unit_costs {
    int64_t bpf_work_ns;  /* the call of a BPF program, or the writing of an event */
    int64_t record_ns;    /* a perf record without a stack */
    int64_t interrupt_ns; /* entering and leaving a timer interrupt, without its handler */
};

/* Takes about 3 ms the first time. */
struct unit_costs unit_costs_of_host(void);
