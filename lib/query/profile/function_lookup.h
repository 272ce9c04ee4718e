/* Finds the function that a user means by a name. */
#pragma once

#include "query/profile/stack_aggregate.h"

/* Whether a function is the named one, or a part or a copy that the compiler made of it, such as "name.cold". */
bool function_name_matches(const char *function, const char *name);

/* Looks through the selected stacks for a function of that name; failing that, for the only one that has it after its
 * scopes or before its template arguments; failing that, for the only one that contains it. The result lives as long
 * as the symbolizer. The error lists what there is. */
int function_name_resolve(struct query_plan *plan, struct symbolizer *symbolizer, const char *typed,
                          const char **ret_name, GError **error);
