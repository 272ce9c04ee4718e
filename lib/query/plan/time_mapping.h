/* Lays the segments of all boots and settings of the wall clock on the one time axis that queries see. */
#pragma once

#include "query/plan/query_plan.h"

/* Lists the segments and pieces of a scope whose shards and ranges are chosen, and sets its window. */
void axis_lay_out(struct scope *scope, unsigned rings);
