/* Finds where a series of times rises above its norm. docs/internals/history.md gives the rules. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* No episode is smaller. */
#define EPISODE_MIN_NS 1e9

enum {
    NORM_BUCKETS_MIN = 10
};

struct episode {
    unsigned first, end;        /* buckets; the end is not included */
    double excess_ns, usual_ns; /* over all of them */
};

struct bucket_series {
    const float *ns;
    const bool *is_known; /* the other buckets are passed over */
    unsigned count;
    double bucket_ns;
    double quantum_ns; /* what one sample adds; 0 for a time that is measured */
};

/* Returns a struct episode for each, in order. */
GArray *episodes_find(struct bucket_series series);
