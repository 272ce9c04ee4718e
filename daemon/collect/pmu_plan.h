/* Which of its hardware events the daemon opens. The kernel serves a CPU's events before a task's, and never rotates
 * the two, so a benchmark's own events get only the counters that the daemon leaves free. */
#pragma once

#include "daemon/common/config.h"
#include "track/cpu_state.h"

/* Most wanted first. */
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

/* Sets `pmu_refusals` and `free_counters` of the recorded cores, so that half of the free general counters stay free.
 */
void pmu_plan_make(const struct config *config, struct cpu_state *cores, unsigned count);

static inline bool pmu_plan_allows(const struct cpu_state *core, enum pmu_use use) {
    return !(core->pmu_refusals >> use & 1);
}

/* For a counter by its name. One that the plan does not cover is allowed. */
bool pmu_plan_allows_counter(const struct cpu_state *core, const char *name);
