/* Confidence intervals from few, skewed measurements with outliers: Yuen's test of trimmed means.
 * docs/internals/compare.md gives the method. */
#pragma once

#include <stddef.h>

/* A value that was measured several times. */
struct sample_mean {
    double mean;
    double variance; /* of that mean */
    double dof;      /* degrees of freedom of the variance */
    size_t count;    /* of the values that are not NaN */
};

struct interval {
    double value, low, high;
};

/* The lower median. Ignores NaN, and is NaN if nothing else is there. */
double median_of_values(const double *values, size_t count);

/* The trimmed mean. Ignores NaN. The values are taken to vary by no less than about `resolution`, their smallest
 * step. */
struct sample_mean sample_mean_of(const double *values, size_t count, double resolution);

/* The same without trimming. */
struct sample_mean sample_mean_of_all(const double *values, size_t count, double resolution);

/* Adds a variance that was assumed and not measured. */
struct sample_mean sample_mean_add_variance(struct sample_mean sample, double variance);

/* Adds a variance that was measured elsewhere. It is the whole variance of a single value. */
struct sample_mean sample_mean_add_measured(struct sample_mean sample, double variance, double dof);

/* The second minus the first, for independent samples. */
struct sample_mean sample_mean_difference(struct sample_mean first, struct sample_mean second);

/* The interval that misses the truth with a probability of `risk`; unbounded below two values. */
struct interval sample_mean_interval(struct sample_mean sample, double risk);

/* The value that Student's t exceeds with a probability of `tail`, which is under a half. */
double student_quantile(double tail, double dof);
