/* Data that a query should have and that no cursor can meet: a shard that was deleted, and what the daemon could not
 * write. */
#pragma once

#include "query/plan/query_plan.h"

/* For a scope without a run: gives a gap to each CPU that segments list as recorded, and that has no shard. */
void absent_find_shards(struct scope *scope);

/* Counts the selected events in `unwritten`, which is from a reply of the daemon, or NULL. */
int64_t absent_count_unwritten(const struct scope *scope, json_object *unwritten);

/* Whether the budget has deleted a ring's data from the start of the scope's run. */
bool absent_has_aged_out(const struct scope *scope, enum ring_kind ring);
