/* Chooses what a plan reads: the rings, a run's bundle or summary, or rollups. */
#pragma once

#include "query/plan/query_plan.h"

/* What an analysis can do with rollups. All zeros is one that reads only raw data. */
struct rollup_needs {
    bool reads_summary, reads_history;
    const char *lacking; /* a flag of the request that rollups cannot answer; or NULL */
    bool prefers_raw;    /* rollups answer with less detail, and so only for time whose raw data is gone */
    bool is_by_cpu;      /* it reads only the rows of CPUs, and not those of tasks */
    bool has_iterations; /* it can answer for one iteration of a summary */
    unsigned rings;      /* those whose raw data it needs, if not all of the plan's */
    int64_t step_max_ns; /* longer rollups are read only where there are no others; 0 for no limit */
};

/* For an analysis of the profile, by those keys. */
struct rollup_needs rollup_needs_of_profile(unsigned by);

/* The oldest segments of each ring, or NULL for one that is not needed. */
struct ring_indexes {
    GPtrArray *segments[RING_COUNT];
};

#define auto_ring_indexes __attribute__((cleanup(ring_indexes_clear)))

struct ring_indexes ring_indexes_read(const struct store *store, unsigned rings);
void ring_indexes_clear(struct ring_indexes *indexes);

/* Whether the rings still hold the start of a run. `oldest` has the segment_list_generations of each ring that counts.
 */
bool run_is_in_rings(const struct run *run, GPtrArray *const *oldest);

/* For a plan whose ranges are chosen. May replace its store by the run's bundle. */
int plan_choose_sources(struct query_plan *plan, const struct request *request, struct rollup_needs needs,
                        GError **error);
