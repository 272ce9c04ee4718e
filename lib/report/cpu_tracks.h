/* The timeline of a recording: who had each core, and what interrupted it. */
#pragma once

#include "query/plan/query_plan.h"
#include "report/packed_tables.h"

/* Adds `tracks`, and the run's `ranges`, `iterations` and `phases`. */
void cpu_tracks_gather(struct query_plan *plan, struct packed_tables *tables, json_object *recording);
