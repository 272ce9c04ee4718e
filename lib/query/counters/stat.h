/* The `stat` query. Counters are read on each CPU about once a second. A figure for part of a reading, or for some
 * tasks only, is apportioned by time and marked as estimated. Exact figures replace it where they exist: from the
 * scheduler's records, and from what `run` counted for its own command. */
#pragma once

#include "query/request/request.h"

analysis query_stat;

extern const struct column stat_columns[];
