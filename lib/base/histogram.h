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

/* Adjacent buckets as one number: the first, plus this for each further one. */
enum {
    HISTOGRAM_SPAN_STRIDE = 1024
};

/* How many of `count` values that are spread evenly over `width` buckets lie in the first `part` of them. */
static inline uint64_t histogram_count_in_part(uint64_t count, uint64_t part, uint64_t width) {
    return count / width * part + (count % width * part + width / 2) / width;
}

/* Adds values that are spread evenly over a span of buckets. Ignores a span that lies outside the histogram. */
void histogram_add_span(struct histogram *histogram, uint64_t span, uint64_t count);

/* The percentile for `share`, from 0 to 1. */
int64_t histogram_percentile(const struct histogram *histogram, double share);
