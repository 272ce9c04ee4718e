/* How one metric differs between two runs, and what that amounts to. */
#pragma once

#include "compare/estimate.h"
#include "compare/measurements.h"

enum {
    ITERATIONS_NEEDED = 4
};

/* In the order in which they decide a comparison. */
enum outcome {
    OUTCOME_NO_CHANGE,
    OUTCOME_INCONCLUSIVE,
    OUTCOME_IMPROVEMENT,
    OUTCOME_REGRESSION
};

/* The values of both sides, NaN where one is left out. */
struct observations {
    const double *base, *candidate;
    size_t base_count, candidate_count;
    bool paired; /* values at the same position were measured together */
};

struct change {
    double base, candidate;
    struct interval delta;    /* in the metric's unit */
    struct interval slowdown; /* 0.05 is 5% worse, whichever way that is; not finite from a base of 0 */
    size_t count, needed;     /* values a side; `needed` is 0 unless it is inconclusive */
    bool significant;
    enum outcome outcome;
};

/* `threshold` is the smallest slowdown that matters. */
struct change change_estimate(const struct metric *metric, struct observations observations, double risk,
                              double threshold);

const char *outcome_name(enum outcome outcome);
