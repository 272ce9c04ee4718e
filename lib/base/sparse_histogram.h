/* A histogram that is small while it has few values. On a large host, most threads rarely run on most CPUs. */
#pragma once

#include <glib.h>

#include "base/histogram.h"

enum {
    SPARSE_VALUES_MAX = 51
};

/* All zeros is an empty histogram. It holds the values of all three parts. */
struct sparse_histogram {
    uint32_t *dense; /* a count for each bucket, allocated once `buckets` is full */
    GArray *summed;  /* counts from rollups, which can exceed 32 bits; or NULL */
    int64_t max;
    uint16_t count, buckets[SPARSE_VALUES_MAX];
};

/* The slow path of sparse_histogram_add. It leaves `max` alone. */
void sparse_histogram_add_bucket(struct sparse_histogram *sparse, unsigned bucket);

static inline void sparse_histogram_add(struct sparse_histogram *sparse, int64_t ns) {
    if (G_LIKELY(sparse->dense))
        sparse->dense[histogram_bucket(ns)]++;
    else
        sparse_histogram_add_bucket(sparse, histogram_bucket(ns));
    sparse->max = MAX(sparse->max, ns);
}

/* As histogram_add_span. It leaves `max` alone. */
void sparse_histogram_add_span(struct sparse_histogram *sparse, uint64_t span, uint64_t count);

void sparse_histogram_merge(struct sparse_histogram *into, const struct sparse_histogram *from);

/* Adds its values to a histogram. */
void sparse_histogram_merge_into(const struct sparse_histogram *sparse, struct histogram *into);

void sparse_histogram_clear(struct sparse_histogram *sparse);

/* A share of 1 gives the maximum. -1 if it is empty. */
int64_t sparse_histogram_percentile(const struct sparse_histogram *sparse, double share);
