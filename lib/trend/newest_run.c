#include "trend/newest_run.h"

#include <math.h>

#include "compare/comparison.h"

enum {
    COMMON_ONE_IN = 5
};

/* Whether many runs were slow spikes of at least half that size. Those just before the newest do not count, since they
 * may be the start of the same step. */
static bool is_common_spike(const struct level_fit *fit, double size) {
    unsigned end = fit->count, spikes = 0;
    while (end > 0 && fit->is_spike[end - 1])
        end--;
    for (const struct level *level = fit->levels; level < fit->levels + fit->level_count; level++)
        for (unsigned i = level->from; i < MIN(level->to, end); i++)
            spikes += fit->is_spike[i] && fit->values[i] - level_fit_value_at(fit, level, i) > size / 2;
    return spikes > 1 && spikes * COMMON_ONE_IN > end;
}

/* A count that never varies, such as 0 allocations, passes any limit while it stays the same. */
static bool repeats_constant(const struct series *series) {
    const struct level_fit *fit = series->fit;
    for (unsigned i = fit->levels[fit->level_count - 1].from; i < fit->count; i++)
        if (!fit->is_spike[i] && series->values[series->runs[i]] != series->values[series->count - 1])
            return false;
    return true;
}

struct newest_run newest_run_judge(struct series *series, double limit, unsigned metric_count) {
    series_fit(series, series->count - 1, SERIES_RISK / metric_count);
    struct newest_run result = {GATE_INCONCLUSIVE, series->fit ? series->fit->count : 0, NAN, {NAN, NAN, NAN}};
    if (result.earlier < HISTORY_RUNS_MIN)
        return result;
    struct sample_mean difference = level_fit_predict(series->fit);
    double base = difference.mean, risk = 1 - COMPARISON_CONFIDENCE;
    double allowed = series->scale == SCALE_LOGARITHM ? log1p(limit) : limit * fabs(base);
    difference.mean = series_scaled(series, series->values[series->count - 1]) - base;
    struct interval interval = sample_mean_interval(difference, risk);
    result.expected = series_unscaled(series, base);
    result.slowdown = series_slowdown(series, base, interval);
    /* To pass, every metric must pass, so only failing divides the risk among them. */
    if (interval.high <= allowed || repeats_constant(series)) {
        result.gate = GATE_PASSED;
    } else if (sample_mean_interval(difference, risk / metric_count).low > allowed) {
        result.is_common = is_common_spike(series->fit, difference.mean);
        result.gate = result.is_common ? GATE_INCONCLUSIVE : GATE_FAILED;
    }
    return result;
}
