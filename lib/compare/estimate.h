/* Confidence intervals from few, skewed measurements with outliers: Yuen's test of trimmed means. docs/compare.md
 * gives the method. */
#pragma once

#include <stddef.h>

/* A value that was measured several times. */
struct sample_mean {
    double mean;     /* trimmed */
    double variance; /* of that mean */
    double freedom;  /* degrees of freedom of the variance */
    size_t count;    /* of the values that are not NaN */
};

struct interval {
    double value, low, high;
};

/* Passes over NaN. The values are taken to vary by no less than about `resolution`, their smallest step. */
struct sample_mean sample_mean_of(const double *values, size_t count, double resolution);

/* The second less the first, of two that were measured independently. */
struct sample_mean sample_mean_difference(struct sample_mean first, struct sample_mean second);

/* The interval that misses the truth with a probability of `risk`; unbounded below two values. */
struct interval sample_mean_interval(struct sample_mean sample, double risk);

/* The value that Student's t exceeds with a probability of `tail`, which is under a half. */
double student_quantile(double tail, double freedom);
