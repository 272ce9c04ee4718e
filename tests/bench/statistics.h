/* Estimates from repeated rounds, with seeded bootstrap intervals. */
#pragma once

#include <glib.h>

/* A value and its 95% confidence interval; all three are equal for something measured once. */
struct estimate {
    double value, low, high;
};

enum {
    ROUND_ARMS_MAX = 4
};

/* One measurement of each alternative, taken close together in time. */
struct round {
    double arm[ROUND_ARMS_MAX];
};

/* Computes a figure from the typical value of each arm. */
typedef double (*statistic_fn)(const double *arm);

struct estimate estimate_exact(double value);

/* Applies `statistic` to the arms' means over `rounds`, an array of struct round. The interval comes from
 * resampling whole rounds, which keeps the pairing that cancels the machine's drift. */
struct estimate estimate_from_rounds(const GArray *rounds, statistic_fn statistic);

GArray *rounds_new(void);

/* New rounds whose first two arms are these two of `rounds`. */
GArray *rounds_pair(const GArray *rounds, unsigned first, unsigned second);

/* Fills `order` with 0 to count - 1, shuffled in a way that depends only on `round`. */
void rounds_shuffle(unsigned round, unsigned *order, unsigned count);

/* Statistics of the first two arms. */
double statistic_first(const double *arm);
double statistic_second(const double *arm);
double statistic_ratio(const double *arm);

/* `part` over `whole`; infinite if `whole` is not positive, so that noise never passes for a small ratio. */
double ratio_of(double part, double whole);
