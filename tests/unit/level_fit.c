/* Steps, spikes and drift, on seeded series whose truth is known. */
#include "trend/level_fit.h"

#include "fixture.h"
#include "support/seeded_series.h"
#include "trend/newest_run.h"

enum {
    RUNS = 60,
    SEEDS = 10
};

static struct series *seeded(unsigned seed, struct series_shape shape) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    struct series *series = series_new(&(struct metric){METRIC_WALL, .worse = 1}, RUNS);
    seeded_series_fill(random, shape, series->values, RUNS);
    return series;
}

static void scale(struct series *series, unsigned from, unsigned to, double factor) {
    for (unsigned i = from; i < to; i++)
        series->values[i] *= factor;
}

static const struct level_fit *fit_of(struct series *series) {
    series_fit(series, series->count, SERIES_RISK);
    return series->fit;
}

Test(level_fit, several_steps_are_placed_and_sized) {
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        struct series *series = seeded(seed, (struct series_shape){0.01, 0, 15, 0.1});
        scale(series, 19, RUNS, 1.2);
        scale(series, 40, RUNS, 0.7);
        scale(series, 30, 31, 3);
        const struct level_fit *fit = fit_of(series);
        cr_assert_eq(fit->level_count, 4, "seed %u", seed);
        cr_expect(fit->levels[1].from == 15 && fit->levels[2].from == 19 && fit->levels[3].from == 40);
        cr_expect(fit->levels[3].earliest == 40 && fit->levels[3].latest == 40 && !fit->levels[3].may_be_drift);
        cr_expect_float_eq(level_fit_step(fit, &fit->levels[3]).mean, log(0.7), 0.012);
        cr_expect(fit->is_spike[30] && !fit->has_drift);
        series_free(series);
    }
}

Test(level_fit, a_level_takes_three_runs_at_the_end_and_five_if_the_old_one_returns) {
    static const unsigned cases[][3] = {{58, 60, 1}, {57, 60, 2}, {0, 2, 1}, {20, 24, 1}, {20, 26, 3}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct series *series = seeded(1, (struct series_shape){0.01});
        scale(series, cases[i][0], cases[i][1], 1.5);
        cr_expect_eq(fit_of(series)->level_count, cases[i][2], "runs %u to %u", cases[i][0], cases[i][1]);
        series_free(series);
    }
}

Test(level_fit, a_drift_is_no_step_and_hides_none) {
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        struct series *series = seeded(seed, (struct series_shape){0.01, 0.05, .drift = 0.2});
        const struct level_fit *fit = fit_of(series);
        cr_expect(fit->level_count == 1 && fit->has_drift, "seed %u", seed);
        cr_expect_float_eq(level_fit_drift(fit).mean, log(1.2), 0.02);
        scale(series, 25, RUNS, 0.85);
        fit = fit_of(series);
        cr_assert_eq(fit->level_count, 2, "seed %u", seed);
        cr_expect_float_eq(level_fit_step(fit, &fit->levels[1]).mean, log(0.85), 0.02);
        series_free(series);
    }
}

Test(level_fit, steps_cut_from_a_partial_drift_are_marked) {
    struct series *series = seeded(1, (struct series_shape){0.01});
    for (unsigned i = 30; i < RUNS; i++)
        scale(series, i, RUNS, 1.002);
    const struct level_fit *fit = fit_of(series);
    cr_assert_geq(fit->level_count, 2);
    cr_expect(fit->levels[1].may_be_drift);
    series_free(series);
}

Test(level_fit, a_step_to_a_much_noisier_level_is_found) {
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        struct series *series = seeded(seed, (struct series_shape){0.001});
        for (unsigned i = 48; i < RUNS; i++)
            series->values[i] *= g_rand_double_range(random, 1.4, 1.6);
        const struct level_fit *fit = fit_of(series);
        cr_expect(fit->level_count >= 2 && fit->levels[1].from == 48, "seed %u", seed);
        series_free(series);
    }
}

Test(level_fit, random_switches_between_two_modes_are_no_steps) {
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed + SEEDS);
        struct series *series = seeded(seed, (struct series_shape){0.005});
        for (unsigned i = 0; i < RUNS; i++)
            series->values[i] *= g_rand_boolean(random) ? 1.2 : 1;
        cr_expect_eq(fit_of(series)->level_count, 1, "seed %u", seed);
        series_free(series);
    }
}

Test(level_fit, levels_cover_any_values) {
    static const double choices[] = {0, 1, 1, 1, -5, 1e-300, 1e99, 7, NAN};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (unsigned trial = 0; trial < 300; trial++) {
        struct series *series = series_new(&(struct metric){METRIC_SCORE, .worse = -1}, trial % 30 + 1);
        series->values[0] = 1;
        for (unsigned i = 1; i < series->count; i++)
            series->values[i] = g_rand_int_range(random, 0, 3)
                                    ? series->values[i - 1]
                                    : choices[g_rand_int_range(random, 0, G_N_ELEMENTS(choices))];
        const struct level_fit *fit = fit_of(series);
        unsigned next = 0;
        for (const struct level *level = fit->levels; level < fit->levels + fit->level_count; next = level++->to)
            cr_assert(level->from == next && isfinite(level->mean) &&
                          (!next || (level->earliest >= 1 && level->earliest <= next && next <= level->latest)),
                      "trial %u", trial);
        cr_assert(next == fit->count && fit->spread > 0, "trial %u", trial);
        series_free(series);
    }
}

Test(newest_run, the_gate_follows_a_drift_and_does_not_fail_on_a_common_spike) {
    struct series *series = seeded(1, (struct series_shape){0.002, .drift = 0.3});
    cr_expect_eq(newest_run_judge(series, 0.02, 1).gate, GATE_PASSED);
    scale(series, RUNS - 1, RUNS, 1.1);
    cr_expect_eq(newest_run_judge(series, 0.02, 1).gate, GATE_FAILED);
    for (unsigned i = 2; i < RUNS - 3; i += 8)
        scale(series, i, i + 2, 1.1);
    struct newest_run result = newest_run_judge(series, 0.02, 1);
    cr_expect(result.gate == GATE_INCONCLUSIVE && result.is_common);
    series_free(series);
}
