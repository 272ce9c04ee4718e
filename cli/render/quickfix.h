/* The rows of `top --by line` as a compiler prints its errors, so that an editor steps through them. */
#pragma once

#include "query/answer/answer.h"

/* Prints at most `limit` rows. The count of samples without a line, and the quality notes, go to stderr. */
void quickfix_print(const struct answer *answer, uint64_t limit);
