/* Describes a sequence as levels with steps between them, a common drift, noise and spikes.
 * docs/internals/trend.md gives the method. */
#pragma once

#include <stdbool.h>

#include "base/autoptr.h"
#include "compare/trimmed_ttest.h"

enum {
    LEVEL_RUNS_MIN = 3
};

struct level {
    unsigned from, to;         /* positions; `to` is the first after it */
    unsigned earliest, latest; /* where else it may begin */
    bool may_be_drift;         /* a line fits it and the level before about as well as the step does */
    double mean;               /* with the drift taken back to position 0 */
    unsigned count;            /* of its values that are not spikes. The next two are of those too */
    double squares;            /* the sum of the squared residuals */
    double centre;             /* the mean position */
};

struct level_fit {
    unsigned count;
    double *values;
    bool *is_spike;
    struct level *levels;
    unsigned level_count;
    double spread, dof; /* the standard deviation of the noise, and its degrees of freedom */
    double spread_min;
    bool has_drift;
    double slope;            /* of the drift, for each position */
    double position_squares; /* the sum of the squared distances from the levels' centres */
};

/* There must be a value, and all must be finite. The noise is taken to be at least `spread_min`, which is positive.
 * `risk` is the accepted probability of finding a change in noise. */
struct level_fit *level_fit_new(const double *values, unsigned count, double spread_min, double risk);
void level_fit_free(struct level_fit *fit);
DEFINE_AUTOPTR(level_fit, level_fit_free);

double level_fit_value_at(const struct level_fit *fit, const struct level *level, unsigned position);

/* The size of the step up to a level, which is not the first. */
struct sample_mean level_fit_step(const struct level_fit *fit, const struct level *level);

/* The drift from the first position to the last. */
struct sample_mean level_fit_drift(const struct level_fit *fit);

/* The value that would follow the last, with the variance of a single value. */
struct sample_mean level_fit_predict(const struct level_fit *fit);
