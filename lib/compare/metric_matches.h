/* Matches the metrics of two runs, and chooses those that decide the verdict. */
#pragma once

#include "compare/metric_delta.h"

/* The risk of a false positive is divided among the members of a family. */
enum family {
    FAMILY_GATED,
    FAMILY_OTHERS,
    FAMILY_FUNCTIONS,
    FAMILY_COUNT
};

struct match {
    const struct metric *base, *candidate;
    struct observations observations;
    enum family family;
    bool is_unreliable; /* a difference may come from the names alone */
    double base_ops;    /* of a benchmark's function: the operations in an iteration of the base */
    double value_ops;   /* and in one of the values, on the side that has fewer */
};

/* Returns an array of struct match, which borrow from the runs. Notes what has no counterpart. If that is a score of
 * the base, sets the answer's `incomplete`, and its `error` if the candidate's scores failed. Adds metrics to both
 * runs. */
GArray *matches_find(struct measurements *base, struct measurements *candidate, bool paired, struct answer *answer);

/* Whether a score or a benchmark's function is estimated from repeats. Repeats vary less than whole executions do, so
 * they are used only if there are too few executions. */
bool matches_use_repeats(const struct measurements *run, const struct metric *metric);
