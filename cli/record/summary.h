/* The summary that is printed and stored when a run ends. */
#pragma once

#include "query/answer/answer.h"

/* The answer of `explain`, without its profiles; NULL if there is none. */
struct answer *summary_explain(const char *store, uint32_t run);

/* Builds the request that stores the top functions and verdicts in the run's file, which outlives the rings. */
json_object *summary_request(const char *store, uint32_t run, const struct answer *explanation);

/* Prints the one row of an answer of `runs` on stderr, and the explanation unless it is NULL. */
void summary_print(const struct answer *runs, const struct answer *explanation);
