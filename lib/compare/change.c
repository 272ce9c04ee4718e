#include "compare/change.h"

#include <math.h>

/* A change is found four times in five if it is this many times the interval's margin. */
#define MARGINS_TO_DETECT 1.36
#define NEEDED_MAX 1000000

const char *outcome_name(enum outcome outcome) {
    return (const char *const[]){"no change", "inconclusive", "improvement", "regression"}[outcome];
}

static bool are_positive(const double *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (values[i] <= 0)
            return false;
    return true;
}

static double *scaled(const double *values, size_t count, bool as_logarithms) {
    double *copy = g_new(double, count + 1);
    for (size_t i = 0; i < count; i++)
        copy[i] = as_logarithms ? log(values[i]) : values[i];
    return copy;
}

/* Returns the difference, and sets the change's base, both on the chosen scale. */
static struct sample_mean subtract(struct observations seen, bool as_logarithms, double resolution,
                                   struct change *change) {
    g_autofree double *base = scaled(seen.base, seen.base_count, as_logarithms);
    g_autofree double *candidate = scaled(seen.candidate, seen.candidate_count, as_logarithms);
    struct sample_mean first = sample_mean_of(base, seen.base_count, resolution);
    struct sample_mean difference =
        sample_mean_difference(first, sample_mean_of(candidate, seen.candidate_count, resolution));
    if (seen.paired) {
        size_t count = MIN(seen.base_count, seen.candidate_count);
        for (size_t i = 0; i < count; i++)
            candidate[i] -= base[i];
        difference = sample_mean_of(candidate, count, resolution * G_SQRT2);
    }
    change->base = first.mean;
    return difference;
}

static struct interval turned(struct interval interval, int sign) {
    return sign < 0 ? (struct interval){-interval.value, -interval.high, -interval.low} : interval;
}

static struct interval exponential(struct interval logarithm, double factor) {
    return (struct interval){factor * expm1(logarithm.value), factor * expm1(logarithm.low),
                             factor * expm1(logarithm.high)};
}

static void judge(struct change *change, double threshold) {
    struct interval slowdown = change->slowdown;
    bool is_enough = change->count >= ITERATIONS_NEEDED;
    change->significant = is_enough && (change->delta.low > 0 || change->delta.high < 0);
    if (change->significant)
        change->outcome = slowdown.value > 0 ? OUTCOME_REGRESSION : OUTCOME_IMPROVEMENT;
    else if (is_enough &&
             (change->delta.low == change->delta.high || (slowdown.high <= threshold && slowdown.low >= -threshold)))
        change->outcome = OUTCOME_NO_CHANGE;
    else
        change->outcome = OUTCOME_INCONCLUSIVE;
}

/* The margin shrinks with the root of the count, and faster at first, as the spread itself becomes known. */
static size_t count_needed(struct sample_mean difference, double risk, double margin_wanted) {
    if (difference.count < ITERATIONS_NEEDED)
        return ITERATIONS_NEEDED;
    size_t needed = difference.count + 1;
    for (; needed < NEEDED_MAX; needed += needed / 10 + 1) {
        double growth = (double)needed / (double)difference.count;
        if (student_quantile(risk / 2, MAX(difference.freedom, 1) * growth) * sqrt(difference.variance / growth) <=
            margin_wanted)
            break;
    }
    return MIN(needed, NEEDED_MAX);
}

struct change change_estimate(const struct metric *metric, struct observations observations, double risk,
                              double threshold) {
    /* Noise multiplies a time or a rate, and the gate is about a ratio. */
    bool as_logarithms = metric->kind < METRIC_GATED_COUNT &&
                         are_positive(observations.base, observations.base_count) &&
                         are_positive(observations.candidate, observations.candidate_count);
    struct change change = {0};
    struct sample_mean difference = subtract(observations, as_logarithms, metric->resolution, &change);
    struct interval interval = sample_mean_interval(difference, risk), worsening = turned(interval, metric->worse);
    change.count = difference.count;
    change.base = as_logarithms ? exp(change.base) : change.base;
    change.delta = as_logarithms ? exponential(interval, change.base) : interval;
    change.candidate = change.base + change.delta.value;
    double size = fabs(change.base);
    change.slowdown = as_logarithms
                          ? exponential(worsening, 1)
                          : (struct interval){worsening.value / size, worsening.low / size, worsening.high / size};
    judge(&change, threshold);
    if (change.outcome == OUTCOME_INCONCLUSIVE && metric->kind < METRIC_GATED_COUNT)
        change.needed =
            count_needed(difference, risk, (as_logarithms ? log1p(threshold) : threshold * size) / MARGINS_TO_DETECT);
    return change;
}
