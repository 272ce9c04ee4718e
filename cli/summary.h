/* What is said and kept of a run when it has ended. */
#pragma once

#include "query/answer.h"

/* The request that has the daemon keep, in the run's own file, what only the rings could tell. */
json_object *summary_request(const char *store, uint32_t run);

/* Prints the one row of an answer of `runs`, on stderr. */
void summary_print(const struct answer *runs);
