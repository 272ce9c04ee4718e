/* The rows of `top --by line` as a compiler prints its errors, so that an editor steps through them. */
#pragma once

#include "query/answer/answer.h"

/* Prints at most `limit` rows. What has no line, and the quality of the data, go to stderr. */
void quickfix_print(const struct answer *answer, uint64_t limit);
