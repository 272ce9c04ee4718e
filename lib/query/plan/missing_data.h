/* Missing data that no cursor can detect: deleted shards, and what the daemon could not write. */
#pragma once

#include "query/plan/query_plan.h"

/* For a plan without a run: gives a gap to each CPU that segments list as recorded, and that has no shard. */
void missing_data_find_shards(struct query_plan *plan);

/* Counts the selected events in `unwritten`, which is from a reply of the daemon, or NULL. */
int64_t missing_data_count_unwritten(const struct query_plan *plan, json_object *unwritten);

/* Whether a ring's data from the start of the plan's run has been evicted. */
bool missing_data_has_aged_out(const struct query_plan *plan, enum ring_kind ring);
