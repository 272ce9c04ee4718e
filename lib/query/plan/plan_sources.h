/* Chooses what a plan reads: the rings, a run's bundle or summary, or rollups. */
#pragma once

#include "query/plan/plan_rollups.h"
#include "query/plan/ring_indexes.h"

/* For an analysis of the profile, by those keys. */
struct rollup_needs rollup_needs_of_profile(unsigned by);

/* For a plan whose ranges are chosen. May replace its store by the run's bundle. */
int plan_choose_sources(struct query_plan *plan, const struct request *request, struct rollup_needs needs,
                        GError **error);
