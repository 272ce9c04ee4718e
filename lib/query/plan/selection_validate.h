/* Which threads and processes are in the data, from the dictionaries alone. */
#pragma once

#include "query/plan/query_plan.h"

/* Whether the selection names any. The check then needs every shard's samples and scheduler rings to be listed. */
bool census_is_needed(const struct scope *scope);

/* Fails, with a list of what is there, if one of them is absent. */
int census_check(struct scope *scope, GError **error);

/* The processes of the scope's run, with those of its warm-up. The scope must have the scheduler's ring. */
struct idset *census_list_processes(const struct scope *scope);
