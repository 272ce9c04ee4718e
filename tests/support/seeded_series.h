/* Seeded values of a benchmark over many runs, for the tests and the benchmark of `trend`. */
#pragma once

#include <glib.h>
#include <math.h>

struct series_shape {
    double noise;         /* the standard deviation, as a share of the value */
    double outlier_share; /* of runs that are 5% to 50% slower */
    unsigned step_at;     /* the index of the first run after the step */
    double step, drift;   /* as shares; the drift is from the first run to the last */
};

static inline void seeded_series_fill(GRand *random, struct series_shape shape, double *values, unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        double radius = sqrt(-2 * log(1 - g_rand_double(random)));
        values[i] = 100 * exp(shape.noise * radius * cos(2 * G_PI * g_rand_double(random)));
        values[i] *= (i >= shape.step_at ? 1 + shape.step : 1) * pow(1 + shape.drift, (double)i / (count - 1));
        if (g_rand_double(random) < shape.outlier_share)
            values[i] *= g_rand_double_range(random, 1.05, 1.5);
    }
}
