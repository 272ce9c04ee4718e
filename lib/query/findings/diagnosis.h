/* Chooses what to compare with what for the findings of `explain`. */
#pragma once

#include "query/findings/growth.h"

enum baseline {
    BASELINE_NONE,
    BASELINE_ITERATIONS,
    BASELINE_RUNS,
    BASELINE_BEFORE
};

struct diagnosis {
    GArray *findings;       /* the largest first */
    GArray *breakdown;      /* where the time went, as findings; empty if a comparison found something */
    enum baseline baseline; /* of the findings that are not of one iteration */
};

/* Also sets the profile's part of each outlier's `excess`. */
struct diagnosis *diagnosis_make(const struct request *request, struct explanation *explanation);
void diagnosis_free(struct diagnosis *diagnosis);
DEFINE_AUTOPTR(diagnosis, diagnosis_free);
