/* The first reading of the samples: which lines have enough evidence to be looked at closely. */
#pragma once

#include "base/u128_map.h"
#include "query/contention/sample_counts.h"
#include "query/profile/sample_cursor.h"

enum suspicion {
    SUSPICION_FLAGGED, /* by a watchpoint or by HITMs only */
    SUSPICION_HOT = 1,
    SUSPICION_SPREAD = 2,
    SUSPICION_HITM = 4, /* beside any of those */
};

struct suspect_list {
    struct keymap numbers; /* by line, from 1; several lines have one number where sharing is spread */
    GArray *kinds;         /* an enum suspicion for each number */
    struct tallies tallies;
};

void suspects_find(struct scope *scope, struct suspect_list *ret_list);
