/* What is said and kept of a run when it has ended. */
#pragma once

#include "query/answer/answer.h"

/* The answer of `explain`, without its profiles; NULL if there is none. */
struct answer *summary_explain(const char *store, uint32_t run);

/* The request that has the daemon keep, in the run's own file, what only the rings could tell. */
json_object *summary_request(const char *store, uint32_t run, const struct answer *explanation);

/* Prints the one row of an answer of `runs` on stderr, and the explanation unless it is NULL. */
void summary_print(const struct answer *runs, const struct answer *explanation);
