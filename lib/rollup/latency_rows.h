/* Histograms as rows of a rollup. Few rows approximate one closely enough that percentiles survive any merging. */
#pragma once

#include "rollup/rollup.h"

/* Adds the histograms of `from` to `into`, which is of the same set, in fewer rows. Each value moves by at most a
 * bucket, or else by a small part of the ranks above it. */
void latency_rows_reduce(const struct rollup *from, struct rollup *into);
