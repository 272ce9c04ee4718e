/* Lays the segments of all boots and settings of the wall clock on the one time axis that queries see. */
#pragma once

#include "query/plan/query_plan.h"

/* Lists the segments and pieces of a plan whose shards and ranges are chosen, and sets its window. */
void time_mapping_build(struct query_plan *plan, unsigned rings);
