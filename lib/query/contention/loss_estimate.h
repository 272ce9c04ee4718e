/* What a contended line costs, as against the time that is spent at it. docs/internals/contention.md has the method. */
#pragma once

#include "query/contention/sample_counts.h"
#include "query/contention/sharing_classify.h"

/* The share of the CPU time that the same work would take less without the contention. NaN without timer samples. */
struct loss_range {
    double low, high;
};

struct loss_range loss_estimate(const struct candidate_line *line, enum method method,
                                const struct sample_counts *counts);

struct loss_range loss_add(struct loss_range sum, struct loss_range more);
