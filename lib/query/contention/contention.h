/* Contended cache lines, and the verdict on the whole selection. */
#pragma once

#include "query/answer/answer.h"

analysis query_contention;

/* Whether an answer of query_contention could tell, either way. */
bool contention_is_settled(const struct answer *answer);
