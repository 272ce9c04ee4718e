/* Decides which hardware events the daemon opens. The kernel schedules CPU-wide events before per-task events, and
 * never multiplexes between the two, so a benchmark's own events get only the counters that the daemon leaves free. */
#pragma once

#include "daemon/common/config.h"
#include "track/cpu_state.h"

/* Highest priority first. */
enum pmu_use {
    PMU_SAMPLER,
    PMU_INSTRUCTIONS,
    PMU_LOADS,
    PMU_STORES,
    PMU_CACHE_MISSES,
    PMU_BRANCH_MISSES,
    PMU_CYCLES, /* without it, the sampler's periods are added up */
    PMU_USE_COUNT
};

/* Sets `pmu_refusals` and `free_counters` of the recorded CPUs. Half of the free general-purpose counters stay free. */
void pmu_plan_make(const struct config *config, struct cpu_state *cpus, unsigned count);

static inline bool pmu_plan_allows(const struct cpu_state *cpu, enum pmu_use use) {
    return !(cpu->pmu_refusals >> use & 1);
}

/* The same, by a counter's name. Counters that the plan does not cover are allowed. */
bool pmu_plan_allows_counter(const struct cpu_state *cpu, const char *name);
