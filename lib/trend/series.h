/* One metric over the runs of a name, and its levels. */
#pragma once

#include "compare/measurements.h"
#include "trend/level_fit.h"

/* The accepted probability of a false step: among all metrics together, and half of that among all functions. */
#define SERIES_RISK 0.01

/* The scale on which a series' noise is about the same at any level. */
enum series_scale {
    SCALE_LOGARITHM,
    SCALE_ROOT,  /* for the times of functions, which are counts of samples */
    SCALE_LINEAR /* for a score that is not always positive */
};

struct series {
    enum metric_kind kind;
    char *name, *unit;
    int worse;                 /* as in struct metric */
    double resolution;         /* of a function: what one sample adds to a run's value */
    unsigned count;            /* of runs */
    double *values;            /* one for each run; NaN where it has none, or is left out */
    double work_min, work_max; /* the range of the operations in an iteration; 0 if unknown */
    char *benchmark;           /* of a function, whose values are then for a fixed number of its operations; or NULL */

    /* Set by series_fit. */
    enum series_scale scale;
    struct level_fit *fit; /* of the scaled values that are known; NULL if there is none */
    unsigned *runs;        /* the index of the run at each position of the fit */
};

/* A series of `count` unknown values. */
struct series *series_new(const struct metric *metric, unsigned count);
void series_free(struct series *series);

/* Fits the values of the first `run_count` runs, in place of any earlier fit. */
void series_fit(struct series *series, unsigned run_count, double risk);

/* Converts a value to the fit's scale, on which more is worse, and back. */
double series_scaled(const struct series *series, double value);
double series_unscaled(const struct series *series, double scaled);

/* A difference from `base`, both on the fit's scale, as a slowdown: 0.05 is 5% worse. Not finite from a base of 0. */
struct interval series_slowdown(const struct series *series, double base, struct interval difference);

/* Sets `change`, `low` and `high`. */
void slowdown_describe(struct interval slowdown, json_object *row);

/* Sets `metric`, `kind`, `unit`, `better` and `benchmark`. */
void series_describe_identity(const struct series *series, json_object *row);
