/* The report's timeline: which task ran on each CPU, and what interrupted it. */
#pragma once

#include "query/plan/query_plan.h"
#include "report/packed_tables.h"

/* Adds the keys "lanes", and for a run "ranges", "iterations" and "phases". */
void cpu_tracks_gather(struct query_plan *plan, struct packed_tables *tables, json_object *recording);

/* Sets `runtime`: the JVMs' collections, safepoints, compiling and loading. */
void cpu_tracks_add_runtime(const struct query_plan *plan, const struct request *request, struct packed_tables *tables,
                            json_object *recording);
