/* Finds the function that a user means by a name. */
#pragma once

#include "query/profile/stack_aggregate.h"

/* Whether a function is the named one, or a part or a copy that the compiler made of it, such as "name.cold". */
bool function_name_matches(const char *function, const char *name);

/* Finds a function in the selected stacks: by its exact name; else the only one with that name, ignoring namespaces
 * and template arguments; else the only one that contains the text, or that it is a short form of. The result lives as
 * long as the symbolizer. The error lists the candidates. */
int function_name_resolve(struct query_plan *plan, struct symbolizer *symbolizer, const char *typed,
                          const char **ret_name, GError **error);
