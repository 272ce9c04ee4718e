/* The first pass over the samples: finds the cache lines that have enough evidence to be examined. */
#pragma once

#include "base/u128_map.h"
#include "query/contention/sample_counts.h"
#include "query/profile/sample_cursor.h"

enum candidate_kind {
    CANDIDATE_KIND_FLAGGED, /* by a watchpoint or by HITMs only */
    CANDIDATE_KIND_HOT = 1,
    CANDIDATE_KIND_SPREAD = 2,
    CANDIDATE_KIND_HITM = 4, /* may be combined with any of the above */
};

struct candidate_list {
    struct u128_map numbers;       /* by line, from 1; the lines of a spread candidate share a number */
    GArray *kinds;                 /* an enum candidate_kind for each number */
    struct u128_map space_samples; /* by address space */
    struct sample_counts counts;
};

void candidate_lines_find(struct query_plan *plan, struct candidate_list *ret_list);
