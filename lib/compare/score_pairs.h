/* Which score of one side stands for which of the other, although their names may differ. */
#pragma once

#include "compare/measurements.h"

/* Maps the `struct metric` of each score of either side to its counterpart, if it has one. */
GHashTable *score_pairs_find(const struct measurements *base, const struct measurements *candidate);
