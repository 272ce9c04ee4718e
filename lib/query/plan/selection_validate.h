/* Which threads and processes are in the data, from the dictionaries alone. */
#pragma once

#include "query/plan/query_plan.h"

/* Whether the selection has pids or tids. The check then needs the sample and sched segments of every shard. */
bool selection_needs_validation(const struct query_plan *plan);

/* Fails if a selected pid or tid is not in the data. The error lists those that are. */
int selection_validate(struct query_plan *plan, GError **error);

/* The processes of the plan's run, with those of its warm-up. The plan must have the scheduler's ring. */
struct idset *plan_list_processes(const struct query_plan *plan);
