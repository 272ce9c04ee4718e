/* A log-linear histogram of durations, with 16 buckets for each power of two. Percentiles are within 3%. */
#pragma once

#include <float.h>
#include <stdint.h>

enum {
    HISTOGRAM_STEP_BITS = 4,
    HISTOGRAM_OCTAVES = 40, /* the last takes everything from 2^42 ns, over an hour, up */
    HISTOGRAM_BUCKETS = HISTOGRAM_OCTAVES << HISTOGRAM_STEP_BITS
};

/* All zeros is an empty histogram. */
struct histogram {
    uint64_t count;
    int64_t max;
    uint64_t buckets[HISTOGRAM_BUCKETS];
};

/* A double's exponent and top mantissa bits give the bucket. Many CPUs convert faster than they count leading zeros. */
static inline unsigned histogram_bucket(int64_t ns) {
    if (ns < 1 << HISTOGRAM_STEP_BITS)
        return ns > 0 ? (unsigned)ns : 0;
    union {
        double value;
        uint64_t bits;
    } number = {(double)ns};
    unsigned bucket = (unsigned)(number.bits >> (DBL_MANT_DIG - 1 - HISTOGRAM_STEP_BITS)) -
                      ((DBL_MAX_EXP - 2 + HISTOGRAM_STEP_BITS) << HISTOGRAM_STEP_BITS);
    return bucket < HISTOGRAM_BUCKETS ? bucket : HISTOGRAM_BUCKETS - 1;
}

/* The lowest value of a bucket. Also accepts HISTOGRAM_BUCKETS. */
int64_t histogram_bucket_start(unsigned bucket);

/* The percentile for `share`, from 0 to 1. */
int64_t histogram_percentile(const struct histogram *histogram, double share);
