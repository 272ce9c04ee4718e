/* Chooses the rollups that a plan without a run reads in place of raw data. */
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

void plan_choose_rollups(struct query_plan *plan, struct rollup_needs needs);
