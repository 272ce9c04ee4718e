/* Counters. They are read per core about once a second; a figure for less than whole readings, or for some tasks
 * only, is apportioned by time and marked as estimated. Exact figures take its place wherever there are any: from
 * the scheduler's records, and from what `run` counted for its own command. */
#pragma once

#include "query/request/request.h"

analysis query_stat;

extern const struct column stat_columns[];
