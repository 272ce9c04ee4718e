/* The earlier runs of the same benchmark, as a baseline. */
#pragma once

#include "query/plan/query_plan.h"

/* The ids of a few, as uint32_t and newest first; none unless the request selects whole iterations of a run. */
GArray *earlier_runs_find(const struct request *request, const struct query_plan *plan);

/* The same request, of all of another run. */
struct request earlier_run_request(const struct request *request, uint32_t run);

/* Whether it lasts as long as the recording did, so that its wall time says nothing. */
bool run_is_timed(const struct run *run);
