/* A cache line that has been judged to be contended. */
#pragma once

#include "query/contention/loss_estimate.h"

struct contended_line {
    struct candidate_line *evidence;
    struct sharing_result sharing;
    double share; /* of the CPU time, or else of the sampled loads and stores; NaN if there are neither */
    struct loss_range loss;
};

/* How many of its samples speak for SHARING_FALSE or SHARING_TRUE, when it is summed with other lines or times. */
static inline int64_t contended_line_votes(const struct contended_line *line, enum sharing kind) {
    int64_t samples = line->evidence->stall_samples + line->evidence->hitm + 1;
    return line->sharing.sharing == kind ? samples : line->sharing.sharing == SHARING_BOTH ? (samples + 1) / 2 : 0;
}
