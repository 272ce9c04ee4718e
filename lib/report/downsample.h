/* Intervals along one lane, in bounded memory. When there are too many, neighbours that fit in the grain are merged,
 * and the grain doubles; so quiet stretches keep their single turns beside a storm. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct contiguous_range {
    int64_t start_ns, end_ns;
    const void *who;            /* if merged, the one that had over half of the time, if any did */
    int64_t lead_ns;            /* in that vote */
    int64_t busy_ns, others_ns; /* the second is the part of tasks that are not selected */
    int64_t switches, preemptions;
    bool is_merged;
};

struct downsampler {
    struct contiguous_range *all;
    unsigned count, limit;
    int64_t grain_ns; /* 0 while nothing has been merged */
};

/* Stretches come in the order of their ends. One that carries on the last, with no switch between, joins it. */
void downsampler_add(struct downsampler *downsampler, struct contiguous_range range);
