/* Time cut into equal cells, for those who show how a total is spread over the window. */
#pragma once

#include "base/doc.h"

struct time_buckets {
    int64_t start_ns; /* on the axis */
    int64_t cell_ns;  /* 0 if no cells are wanted */
    uint32_t count;
};

/* At most `count` cells that cover a window. */
struct time_buckets time_buckets_over(int64_t start_ns, int64_t end_ns, uint32_t count);

static inline uint32_t time_buckets_at(const struct time_buckets *buckets, int64_t time_ns) {
    return (uint32_t)CLAMP((time_ns - buckets->start_ns) / buckets->cell_ns, 0, buckets->count - 1);
}

/* A spread is an array of these. A cell may come more than once. */
struct bucket_time {
    uint32_t cell;
    int64_t ns;
};

/* Adds an interval to a spread, which may still be NULL. */
void spread_add(GArray **spread, const struct time_buckets *buckets, int64_t start_ns, int64_t end_ns);

/* Adds a share of a spread to an array of times by bucket, which may still be NULL. It has -1 for a bucket without any.
 */
void spread_charge(const GArray *spread, double share, GArray **times);

/* Sets `by_cell` to such times, unless they are NULL. */
void row_set_bucket_times(json_object *row, const GArray *times);
