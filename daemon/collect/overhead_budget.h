/* Decides when scheduler events cost too much, so that only each task's totals are recorded, and when that ends. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What recording cost in an interval, on all CPUs together. */
struct overhead_interval {
    int64_t length_ns, allowed_ns;
    int64_t cost_ns, sched_ns; /* all of it, and the part that recording only totals would save */
    uint64_t switches;
};

/* All zeros records events. */
struct overhead_budget {
    bool is_exceeded;
    int64_t pending_ns;        /* for how long the other state has been called for */
    int64_t state_ns, hold_ns; /* for how long this state has lasted, and how long an exceeded budget stays so */
    double switch_ns;          /* the cost of a switch when the budget was exceeded */
};

/* Returns `is_exceeded`. */
bool overhead_budget_update(struct overhead_budget *budget, struct overhead_interval interval);
