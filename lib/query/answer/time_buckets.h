/* Divides the window into equal buckets, to show how a total is distributed over time. */
#pragma once

#include "base/doc.h"

struct time_buckets {
    int64_t start_ns;  /* on the time axis */
    int64_t bucket_ns; /* the length of a bucket; 0 if no buckets are wanted */
    uint32_t count;
};

/* At most `count` buckets that cover a window. */
struct time_buckets time_buckets_over(int64_t start_ns, int64_t end_ns, uint32_t count);

static inline uint32_t time_buckets_at(const struct time_buckets *buckets, int64_t time_ns) {
    return (uint32_t)CLAMP((time_ns - buckets->start_ns) / buckets->bucket_ns, 0, buckets->count - 1);
}

/* Time that fell in one bucket. In an array of these, a bucket may occur more than once. */
struct bucket_time {
    uint32_t bucket;
    int64_t ns;
};

/* Splits an interval by bucket and appends it to an array of struct bucket_time, which is created if NULL. */
void time_buckets_add_interval(GArray **intervals, const struct time_buckets *buckets, int64_t start_ns,
                               int64_t end_ns);

/* Adds `share` of `intervals` to `times`, an int64_t for each bucket, which is created if NULL. Empty buckets are -1.
 */
void time_buckets_sum(const GArray *intervals, double share, GArray **times);

/* Sets `by_cell` to those totals, unless `times` is NULL. */
void row_set_bucket_times(json_object *row, const GArray *times);
