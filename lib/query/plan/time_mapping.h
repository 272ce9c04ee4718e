/* Maps the segments of all boots and wall clock settings onto the one time axis that queries see. */
#pragma once

#include "query/plan/query_plan.h"

#define NOTE_CLOCK_SUPERSEDED \
    "the wall clock was set back; data from before that is left out; add --until to include it"
#define NOTE_CLOCK_SET_BACK "the wall clock was set back in this window; time_ns keeps counting upwards"

/* Lists the segments and segment ranges of a plan whose shards and ranges are chosen, and sets its window. */
void time_mapping_build(struct query_plan *plan);
