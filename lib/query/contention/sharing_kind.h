/* Tells false from true sharing by what threads do at the same time. Who ever wrote a byte proves nothing: pools swap
 * tasks, addresses are recycled, and a constructor writes everything once. */
#pragma once

#include "query/contention/evidence.h"

enum sharing {
    SHARING_NONE,
    SHARING_UNSURE, /* several threads use it and one writes, but too few samples show them doing so at once */
    SHARING_FALSE,
    SHARING_TRUE,
    SHARING_BOTH,
    SHARING_UNKNOWN_KIND, /* it is contended, but the samples do not show at which bytes */
};

/* Samples of two threads that could take a line from each other. */
struct sample_pair {
    const struct line_sample *a, *b;
};

/* For one line. These two sort the pairs by their distance in time. */
enum sharing sharing_kind_of_line(const struct candidate_line *candidate, GArray *pairs);

/* For pairs from many lines, of which only the offsets count. */
enum sharing sharing_kind_of_spread(GArray *pairs);

/* The kind of a whole that has so much of each. */
enum sharing sharing_kind_of_parts(double false_part, double true_part);

/* "false", "true" or "both"; NULL for the others. */
const char *sharing_kind_name(enum sharing sharing);
