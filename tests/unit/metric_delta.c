/* Intervals and outcomes, on seeded data whose truth is known. */
#include "compare/metric_delta.h"

#include <math.h>

#include "fixture.h"

enum {
    TRIALS = 1000,
    COUNT_MAX = 40
};

static double normal(GRand *random) {
    return sqrt(-2 * log(1 - g_rand_double(random))) * cos(2 * G_PI * g_rand_double(random));
}

/* Skewed to the right, and one in ten is an outlier of up to three times the size. */
static double noisy(GRand *random) {
    double value = 100 + 5 * exp(0.8 * normal(random));
    return g_rand_double(random) < 0.1 ? value * g_rand_double_range(random, 1.3, 3) : value;
}

/* The candidate is 7% slower, or for a function 7 more. Pairs share a drift. */
static struct metric_delta trial(GRand *random, enum metric_kind kind, size_t count, bool paired, double risk) {
    double base[COUNT_MAX], candidate[COUNT_MAX];
    for (size_t i = 0; i < count; i++) {
        double drift = paired ? exp(0.2 * normal(random)) : 1;
        base[i] = drift * noisy(random);
        candidate[i] = kind == METRIC_WALL ? drift * noisy(random) * 1.07 : drift * noisy(random) + 7;
    }
    return metric_delta_estimate(&(struct metric){kind, .worse = 1},
                                 (struct observations){base, candidate, count, count, paired}, risk, 0.02);
}

Test(change, quantiles_are_those_of_the_tables) {
    static const double known[][3] = {{0.025, 1, 12.706},   {0.025, 2, 4.303},   {0.01, 3, 4.541}, {0.005, 10, 3.169},
                                      {0.0005, 30, 3.646},  {0.025, 1e5, 1.960}, {0.25, 5, 0.727}, {0.4, 60, 0.254},
                                      {0.0005, 1, 636.619}, {0.05, 1000, 1.646}};
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        cr_expect_float_eq(student_quantile(known[i][0], known[i][1]), known[i][2], 0.001);
}

Test(change, intervals_cover_the_truth_at_their_rate) {
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    for (size_t count = 5; count <= COUNT_MAX; count *= 2) {
        for (int variant = 0; variant < 4; variant++) {
            enum metric_kind kind = variant % 2 ? METRIC_WALL : METRIC_FUNCTION;
            double truth = kind == METRIC_WALL ? 0.07 : 7, covered = 0;
            for (int i = 0; i < TRIALS; i++) {
                struct metric_delta change = trial(random, kind, count, variant / 2, 0.05);
                struct interval interval = kind == METRIC_WALL ? change.slowdown : change.delta;
                covered += interval.low <= truth && truth <= interval.high ? 1.0 / TRIALS : 0;
            }
            /* Outliers make them wider than they need be, which is the safe side. */
            cr_expect(covered > 0.93 && covered < (count < 20 ? 0.995 : 0.99), "%.3f of %zu, variant %d", covered,
                      count, variant);
        }
    }
}

Test(change, outliers_do_not_hide_a_regression) {
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    int found = 0;
    for (int i = 0; i < 100; i++)
        found += trial(random, METRIC_WALL, COUNT_MAX, false, 0.02).outcome == OUTCOME_REGRESSION;
    cr_expect_geq(found, 85);
}

static struct metric_delta compare(int worse, const double *base, const double *candidate, size_t count) {
    return metric_delta_estimate(&(struct metric){METRIC_SCORE, .worse = worse},
                                 (struct observations){base, candidate, count, count}, 0.02, 0.02);
}

Test(change, outcome_follows_the_direction_and_the_evidence) {
    const double low[] = {100, 100.1, 99.9, 100}, high[] = {125, 125.1, 124.9, 125}, wide[] = {80, 120, 90, 110},
                 none[4] = {0}, one[] = {1, 1, 1, 1};
    cr_expect_eq(compare(1, low, high, 4).outcome, OUTCOME_REGRESSION);
    cr_expect_eq(compare(-1, low, high, 4).outcome, OUTCOME_IMPROVEMENT);
    cr_expect_float_eq(compare(-1, high, low, 4).slowdown.value, 0.25, 1e-3);
    cr_expect_eq(compare(1, low, low, 4).outcome, OUTCOME_NO_CHANGE);
    cr_expect_eq(compare(1, none, none, 4).outcome, OUTCOME_NO_CHANGE);
    cr_expect_eq(compare(1, none, one, 4).outcome, OUTCOME_REGRESSION);
    cr_expect(compare(1, low, high, 3).outcome == OUTCOME_INCONCLUSIVE && compare(1, low, high, 3).needed == 4);
    cr_expect(compare(1, low, wide, 4).outcome == OUTCOME_INCONCLUSIVE && compare(1, low, wide, 4).needed > 100);
}

Test(change, count_that_is_said_to_be_needed_finds_the_threshold) {
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    int found = 0;
    for (int i = 0; i < 200; i++) {
        double values[2][1000];
        for (size_t j = 0; j < 2000; j++)
            values[j % 2][j / 2] = 100 * exp(0.05 * normal(random));
        size_t needed = compare(1, values[0], values[1], 20).needed;
        for (size_t j = 0; j < 1000; j++)
            values[1][j] *= 1.02;
        found += needed && compare(1, values[0] + 20, values[1] + 20, MIN(needed, 980)).significant;
    }
    cr_expect(found > 130 && found < 180, "%d of 200", found);
}

/* The candidate is exactly at the limit, so that passing and failing are both errors. One in ten is an outlier. */
Test(change, looking_repeatedly_keeps_the_gates_error_rate) {
    static const size_t looks[] = {10, 16, 26, 40};
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    const struct metric metric = {METRIC_WALL, .unit = "ns", .worse = 1};
    int decided[GATE_FAILED + 1] = {0};
    for (int i = 0; i < TRIALS; i++) {
        double base[COUNT_MAX], candidate[COUNT_MAX], risk = 0.02 / 2 / G_N_ELEMENTS(looks);
        for (size_t j = 0; j < COUNT_MAX; j++) {
            base[j] = noisy(random);
            candidate[j] = 1.02 * noisy(random);
        }
        enum gate gate = GATE_INCONCLUSIVE;
        for (size_t look = 0; gate == GATE_INCONCLUSIVE && look < G_N_ELEMENTS(looks); look++) {
            struct observations seen = {base, candidate, looks[look], looks[look], true};
            gate = MAX(metric_delta_estimate(&metric, seen, risk, 0.02).gate,
                       metric_delta_estimate_mean(&metric, seen, risk, 0.02).gate);
        }
        decided[gate]++;
    }
    cr_expect(decided[GATE_FAILED] <= TRIALS / 100 && decided[GATE_PASSED] <= TRIALS / 100, "%d failed, %d passed",
              decided[GATE_FAILED], decided[GATE_PASSED]);
}

Test(change, the_mean_of_a_rate_is_that_of_its_times) {
    const double steady[] = {100, 100, 100, 100}, stalling[] = {100, 100, 100, 10};
    struct metric_delta change =
        metric_delta_estimate_mean(&(struct metric){METRIC_SCORE, .unit = "ops/s", .worse = -1},
                                   (struct observations){steady, stalling, 4, 4}, 0.02, 0.02);
    cr_expect_float_eq(change.slowdown.value, 2.25, 1e-9);
    cr_expect_float_eq(change.candidate, 100 / 3.25, 1e-9);
}
