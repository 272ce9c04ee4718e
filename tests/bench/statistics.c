#include "statistics.h"

#include <math.h>
#include <stdlib.h>

enum {
    SEED = 1,
    RESAMPLES = 10000,
    TAIL = RESAMPLES / 40 /* 2.5% on each side */
};

struct estimate estimate_exact(double value) {
    return (struct estimate){value, value, value};
}

/* Of the rounds as they are, or with `random` of as many drawn with replacement. */
static double evaluate(const GArray *rounds, statistic_fn statistic, GRand *random) {
    double means[ROUND_ARMS_MAX] = {0};
    for (unsigned i = 0; i < rounds->len; i++) {
        unsigned pick = random ? (unsigned)g_rand_int_range(random, 0, (int)rounds->len) : i;
        for (unsigned arm = 0; arm < ROUND_ARMS_MAX; arm++)
            means[arm] += g_array_index(rounds, struct round, pick).arm[arm] / rounds->len;
    }
    return statistic(means);
}

static int compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

struct estimate estimate_from_rounds(const GArray *rounds, statistic_fn statistic) {
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    g_autofree double *values = g_new(double, RESAMPLES);
    for (unsigned i = 0; i < RESAMPLES; i++)
        values[i] = evaluate(rounds, statistic, random);
    qsort(values, RESAMPLES, sizeof *values, compare_doubles);
    return (struct estimate){evaluate(rounds, statistic, NULL), values[TAIL], values[RESAMPLES - 1 - TAIL]};
}

GArray *rounds_new(void) {
    return g_array_new(FALSE, TRUE, sizeof(struct round));
}

GArray *rounds_pair(const GArray *rounds, unsigned first, unsigned second) {
    GArray *pairs = rounds_new();
    for (unsigned i = 0; i < rounds->len; i++) {
        const double *arm = g_array_index(rounds, struct round, i).arm;
        struct round pair = {{arm[first], arm[second]}};
        g_array_append_val(pairs, pair);
    }
    return pairs;
}

void rounds_shuffle(unsigned round, unsigned *order, unsigned count) {
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED + round);
    for (unsigned i = 0; i < count; i++) {
        unsigned other = (unsigned)g_rand_int_range(random, 0, (int)i + 1);
        order[i] = other == i ? i : order[other];
        order[other] = i;
    }
}

double statistic_first(const double *arm) {
    return arm[0];
}

double statistic_second(const double *arm) {
    return arm[1];
}

double statistic_ratio(const double *arm) {
    return ratio_of(arm[0], arm[1]);
}

double ratio_of(double part, double whole) {
    return whole > 0 ? part / whole : INFINITY;
}
