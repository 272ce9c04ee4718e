/* The timeline of a recording: who had each core, and what interrupted it. */
#pragma once

#include "query/plan/query_plan.h"
#include "report/packed_tables.h"

/* Adds `lanes`, and the run's `ranges`, `iterations` and `phases`. */
void lanes_gather(struct scope *scope, struct tables *tables, json_object *recording);
