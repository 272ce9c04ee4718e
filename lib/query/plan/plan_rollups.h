/* Chooses the rollups that a plan without a run reads in place of raw data. */
#pragma once

#include "query/plan/plan_sources.h"

void plan_choose_rollups(struct query_plan *plan, struct rollup_needs needs);

/* The era of a generation of raw data, in a plan that reads rollups. */
const struct era_range *plan_era_of(const struct query_plan *plan, uint64_t generation);
