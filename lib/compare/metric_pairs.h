/* Pairs the scores and functions of two sides, whose names may differ. */
#pragma once

#include "compare/measurements.h"

/* Maps the `struct metric` of each score and function of either side to its counterpart, if it has one, and
 * likewise each `struct measured_benchmark`. */
GHashTable *metric_pairs_find(const struct measurements *base, const struct measurements *candidate);
