/* The answer of `explain`. */
#pragma once

#include "query/sched/explain.h"

analysis query_explain;

void explain_describe(const struct explanation *explanation, struct answer *answer);
