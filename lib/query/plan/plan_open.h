/* Opens a plan: finds the store, the run, the shards and the segments that a request selects. */
#pragma once

#include "query/plan/plan_sources.h"
#include "query/plan/query_plan.h"

/* Applies a request's selection, from which the plan borrows, and sets the answer's window to the part of it that
 * `rings` have data for. */
int plan_open(const struct request *request, unsigned rings, struct answer *answer, struct query_plan **ret_plan,
              GError **error);

/* The same for an analysis that also reads the plan's rollups, with plan_each_rollup. */
int plan_open_with_rollups(const struct request *request, unsigned rings, struct rollup_needs needs,
                           struct answer *answer, struct query_plan **ret_plan, GError **error);
