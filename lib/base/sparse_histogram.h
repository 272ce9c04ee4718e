/* A histogram that is small while it has few values. On a large host, most threads visit most cores only briefly. */
#pragma once

#include <glib.h>

#include "base/histogram.h"

enum {
    TALLY_FEW = 55
};

/* All zeros is an empty one. */
struct tally {
    struct histogram *many; /* once set, it has all values */
    int64_t max;
    uint16_t count, buckets[TALLY_FEW];
};

/* The slow part of tally_add. `max` is the value, or any larger one of the tally. */
void tally_add_bucket(struct tally *tally, unsigned bucket, int64_t max);

static inline void tally_add(struct tally *tally, int64_t ns) {
    if (G_LIKELY(tally->many))
        histogram_add(tally->many, ns);
    else
        tally_add_bucket(tally, histogram_bucket(ns), ns);
}

void tally_merge(struct tally *into, const struct tally *from);

/* Adds its values to a histogram. */
void tally_pour(const struct tally *tally, struct histogram *into);

void tally_clear(struct tally *tally);
