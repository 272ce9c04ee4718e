/* Counts of durations in buckets that are a sixteenth of a power of two wide, for percentiles within 3%. */
#pragma once

#include <stdint.h>

enum {
    HISTOGRAM_STEP_BITS = 4,
    HISTOGRAM_OCTAVES = 40, /* the last takes everything from 2^42 ns, over an hour, up */
    HISTOGRAM_BUCKETS = HISTOGRAM_OCTAVES << HISTOGRAM_STEP_BITS
};

/* All zeros is an empty one. */
struct histogram {
    uint64_t count;
    int64_t max;
    uint32_t buckets[HISTOGRAM_BUCKETS];
};

static inline void histogram_add(struct histogram *histogram, int64_t ns) {
    uint64_t value = ns > 0 ? (uint64_t)ns : 0;
    unsigned shift = 63U - HISTOGRAM_STEP_BITS - (unsigned)__builtin_clzll(value | 1U << HISTOGRAM_STEP_BITS);
    uint64_t bucket = ((uint64_t)shift << HISTOGRAM_STEP_BITS) + (value >> shift);
    histogram->buckets[bucket < HISTOGRAM_BUCKETS ? bucket : HISTOGRAM_BUCKETS - 1]++;
    histogram->count++;
    histogram->max = ns > histogram->max ? ns : histogram->max;
}

void histogram_merge(struct histogram *into, const struct histogram *from);

/* The lowest value of a bucket; also for one past the last. */
int64_t histogram_bucket_start(unsigned bucket);

/* The value that `share` of the counted ones do not exceed. */
int64_t histogram_percentile(const struct histogram *histogram, double share);
