/* Checks that the threads and processes that a selection names are in the data, from the dictionaries alone. */
#pragma once

#include "query/scope.h"

/* Whether the selection names any. The check then needs every shard's samples and scheduler rings to be listed. */
bool census_is_needed(const struct scope *scope);

/* Fails, with a list of what is there, if one of them is absent. */
int census_check(struct scope *scope, GError **error);
