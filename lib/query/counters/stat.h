/* The `stat` query. Counters are read on each CPU about once a second. A figure for part of a reading, or for some
 * tasks only, is apportioned by time and marked as estimated. Exact figures replace it where they exist: from the
 * scheduler's records, and from what `run` counted for its own command. */
#pragma once

#include "query/counters/stat_table.h"
#include "query/request/request.h"

/* The sums from the rings and rollups, without a run's own counts. The table's plan is not finished. */
int stat_analyze(const struct request *request, struct answer *answer, struct stat_table **ret_table, GError **error);

analysis query_stat;

extern const struct column stat_columns[];
