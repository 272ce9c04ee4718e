/* Cuts a sequence into stretches of one level each, at the least total cost. */
#pragma once

#include <glib.h>

/* Costs are in squared standard deviations. Two outliers cost less than one cut, and four less than two cuts. A level
 * thus takes three values at either end of the sequence, and five if the old level returns. */
#define PARTITION_OUTLIER_COST 9.0
#define PARTITION_CUT_COST 18.5

struct stretch {
    unsigned from;
    double level;
};

/* Fills `stretches`, an empty array of struct stretch, and returns the cost. There must be a value, all must be finite,
 * and `spread` must be positive. */
double partition_find(const double *values, unsigned count, double spread, GArray *stretches);
