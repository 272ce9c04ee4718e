/* Count, extremes, mean and spread of numbers, put together from parts. */
#pragma once

#include "base/doc.h"

/* All zeros is an empty series. */
struct series {
    int64_t count;
    double min, max, sum, mean, squares; /* `squares` sums the squared distances from the mean */
};

void series_add(struct series *series, uint64_t value);
void series_merge(struct series *into, struct series part);

/* Sets count, min, max, mean, stddev (of a sample; 0 below two values) and sum. What has overflowed is null. */
void series_describe(struct series series, json_object *doc);

/* The same for whole numbers, such as sizes: min, max and sum are integers. */
void series_describe_whole(struct series series, json_object *doc);

/* The reverse of either. */
struct series series_from(json_object *doc);
