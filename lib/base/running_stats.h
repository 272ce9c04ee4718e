/* Mergeable running statistics: count, minimum, maximum, sum, mean and variance. */
#pragma once

#include "base/doc.h"

/* All zeros means no values. */
struct running_stats {
    int64_t count;
    double min, max, sum, mean, squares; /* `squares` sums the squared distances from the mean */
};

void running_stats_add(struct running_stats *stats, uint64_t value);
void running_stats_merge(struct running_stats *into, struct running_stats part);

/* Sets count, min, max, mean, stddev (of a sample; 0 below two values) and sum. What has overflowed is null. */
void running_stats_describe(struct running_stats stats, json_object *doc);

/* The same for integers, such as sizes: min, max and sum are written as integers. */
void running_stats_describe_whole(struct running_stats stats, json_object *doc);

/* Parses what either function wrote. */
struct running_stats running_stats_from(json_object *doc);
