/* A histogram that is small while it has few values. On a large host, most threads rarely run on most CPUs. */
#pragma once

#include <glib.h>

#include "base/histogram.h"

enum {
    SPARSE_VALUES_MAX = 55
};

/* All zeros is an empty histogram. */
struct sparse_histogram {
    struct histogram *dense; /* once allocated, it holds all values */
    int64_t max;
    uint16_t count, buckets[SPARSE_VALUES_MAX];
};

/* The slow path of sparse_histogram_add. `max` is the value, or a larger value that is also being added. */
void sparse_histogram_add_bucket(struct sparse_histogram *sparse, unsigned bucket, int64_t max);

static inline void sparse_histogram_add(struct sparse_histogram *sparse, int64_t ns) {
    if (G_LIKELY(sparse->dense))
        histogram_add(sparse->dense, ns);
    else
        sparse_histogram_add_bucket(sparse, histogram_bucket(ns), ns);
}

void sparse_histogram_merge(struct sparse_histogram *into, const struct sparse_histogram *from);

/* Adds its values to a histogram. */
void sparse_histogram_merge_into(const struct sparse_histogram *sparse, struct histogram *into);

void sparse_histogram_clear(struct sparse_histogram *sparse);

/* A share of 1 gives the maximum. -1 if it is empty. */
int64_t sparse_histogram_percentile(const struct sparse_histogram *sparse, double share);
