/* Running count, extremes, mean and spread of a series of sizes. */
#pragma once

#include <stdint.h>

#include "base/doc.h"

/* All zeros is an empty series. */
struct moments {
    uint64_t count, min, max, sum;
    double mean, squares; /* `squares` sums the squared distances from the mean */
};

void moments_add(struct moments *moments, uint64_t value);
void moments_merge(struct moments *into, const struct moments *from);

/* The series that moments_describe wrote. */
struct moments moments_from(json_object *doc);

/* Sets count, min, max, mean, stddev (of a sample; 0 below two values) and sum in `doc`. */
void moments_describe(const struct moments *moments, json_object *doc);
