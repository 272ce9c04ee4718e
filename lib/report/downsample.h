/* The intervals of one track, in bounded memory. When there are too many, the resolution doubles, and neighbours that
 * fit within it are merged. So sparse regions keep their single time slices, even beside a burst of switches. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct track_interval {
    int64_t start_ns, end_ns;
    const void *owner;          /* if merged, the one with over half of the time, if any */
    int64_t lead_ns;            /* the owner's lead in a Boyer-Moore majority vote */
    int64_t busy_ns, others_ns; /* `others_ns` is the part taken by unselected tasks */
    int64_t switches, preemptions;
    bool is_merged;
};

struct downsampler {
    struct track_interval *all;
    unsigned count, limit;
    int64_t resolution_ns; /* 0 while nothing has been merged */
};

/* Intervals must be added in the order of their ends. One that continues the last without a switch extends it. */
void downsampler_add(struct downsampler *downsampler, struct track_interval interval);
