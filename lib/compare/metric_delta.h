/* How one metric differs between two runs, and the resulting outcome. */
#pragma once

#include "compare/measurements.h"
#include "compare/trimmed_ttest.h"

enum {
    ITERATIONS_NEEDED = 4
};

/* In rising precedence: the highest decides a comparison. */
enum outcome {
    OUTCOME_NO_CHANGE,
    OUTCOME_INCONCLUSIVE,
    OUTCOME_IMPROVEMENT,
    OUTCOME_REGRESSION
};

/* In rising precedence: the highest decides a gate. */
enum gate {
    GATE_PASSED,
    GATE_INCONCLUSIVE,
    GATE_FAILED
};

/* The values of both sides, NaN where one is left out. */
struct observations {
    const double *base, *candidate;
    size_t base_count, candidate_count;
    bool paired; /* values at the same position were measured together */
    /* If the values are repeats inside executions: how many of those there were. Else 0. */
    size_t base_executions, candidate_executions;
    double noise_margin; /* how far outside causes may have moved the logarithm of a ratio of times */

    struct run_spread history; /* unknown for interleaved runs */
};

struct metric_delta {
    double base, candidate;
    struct interval delta;    /* in the metric's unit */
    struct interval slowdown; /* 0.05 is 5% worse, whichever way that is; not finite from a base of 0 */
    size_t count, needed;     /* values a side; `needed` is 0 unless it is inconclusive */
    bool significant;
    enum outcome outcome;
    enum gate gate;         /* with the threshold as its limit */
    size_t needed_for_gate; /* values a side, if that is inconclusive */
};

/* The change in the typical value. `threshold` is the smallest slowdown that matters. */
struct metric_delta metric_delta_estimate(const struct metric *metric, struct observations observed, double risk,
                                          double threshold);

/* The change in the mean, which also reflects rare costs. Rates are averaged as the times that they imply. */
struct metric_delta metric_delta_estimate_mean(const struct metric *metric, struct observations observed, double risk,
                                               double threshold);

/* The outcome of the typical value and the mean together. */
enum outcome metric_delta_combined_outcome(const struct metric_delta *typical, const struct metric_delta *mean);

const char *outcome_name(enum outcome outcome);
const char *gate_name(enum gate gate);
