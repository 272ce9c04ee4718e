/* Adds up what recording costs in the kernel, where no process is charged for it. */
#pragma once

#include "perf/unit_costs.h"
#include "track/cpu_state.h"

/* The sums are of all CPUs, and only grow. */
struct overhead {
    struct unit_costs costs;
    int64_t kernel_ns;
    int64_t sched_ns; /* the part of it that scheduler events and interrupts cause */
    uint64_t switches;
};

/* Adds an estimated cost. The CPU's scheduler ring gets it too, in quanta, so that it is charged to the running task.
 */
void overhead_charge(struct overhead *overhead, struct cpu_state *cpu, int64_t time_ns, int64_t ns);
