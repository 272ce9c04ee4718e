/* Which threads and processes are in the data, from the dictionaries alone. */
#pragma once

#include "query/plan/query_plan.h"

/* Whether the selection names any. The check then needs every shard's samples and scheduler rings to be listed. */
bool selection_needs_validation(const struct query_plan *plan);

/* Fails, with a list of what is there, if one of them is absent. */
int selection_validate(struct query_plan *plan, GError **error);

/* The processes of the plan's run, with those of its warm-up. The plan must have the scheduler's ring. */
struct idset *plan_list_processes(const struct query_plan *plan);
