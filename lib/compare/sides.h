/* The two runs of a comparison as wholes: which iterations count, and what makes the two unlike. */
#pragma once

#include "compare/measurements.h"

/* Whether their iterations were run in pairs. */
bool sides_took_turns(const struct measurements *base, const struct measurements *candidate);

/* Fails if they were saved with different selections. */
int sides_check_alike(const struct measurements *base, const struct measurements *candidate, GError **error);

/* Blanks the values of the disturbed iterations, and gives the answer its window, quality, `base` and `candidate`. */
void sides_describe(struct measurements *base, struct measurements *candidate, struct answer *answer);
