/* Maps the segments of all boots and wall clock settings onto the one time axis that queries see. */
#pragma once

#include "query/plan/query_plan.h"

/* Lists the segments and segment ranges of a plan whose shards and ranges are chosen, and sets its window. */
void time_mapping_build(struct query_plan *plan);
