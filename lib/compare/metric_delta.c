#include "compare/metric_delta.h"

#include <math.h>

/* A change is found four times in five if it is this many times the interval's margin. */
#define MARGINS_TO_DETECT 1.36
#define NEEDED_MAX 1000000

/* The standard deviation that an execution's time is assumed to have, where there are too few to measure it. */
#define EXECUTION_SPREAD 0.1

const char *outcome_name(enum outcome outcome) {
    return (const char *const[]){"no change", "inconclusive", "improvement", "regression"}[outcome];
}

const char *gate_name(enum gate gate) {
    return (const char *const[]){"passed", "inconclusive", "failed"}[gate];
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
                                   struct metric_delta *change) {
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

static bool is_gated_time(const struct metric *metric) {
    return metric->kind < METRIC_GATED_COUNT && metric->unit &&
           (g_str_equal(metric->unit, "ns") || g_str_has_prefix(metric->unit, "ns/") ||
            g_str_has_suffix(metric->unit, "/s"));
}

static double assumed_side_variance(size_t executions, const double *values, size_t count) {
    executions = executions ?: sample_mean_of_all(values, count, 0).count;
    return executions < ITERATIONS_NEEDED ? EXECUTION_SPREAD * EXECUTION_SPREAD / (double)MAX(executions, 1) : 0;
}

/* Of the ratio of the sides. */
static double assumed_variance(const struct metric *metric, struct observations seen) {
    return is_gated_time(metric)
               ? assumed_side_variance(seen.base_executions, seen.base, seen.base_count) +
                     assumed_side_variance(seen.candidate_executions, seen.candidate, seen.candidate_count)
               : 0;
}

static void judge(struct metric_delta *change, const struct metric *metric, double threshold) {
    struct interval slowdown = change->slowdown, worsening = turned(change->delta, metric->worse);
    bool is_enough = change->count >= (is_gated_time(metric) ? 2 : ITERATIONS_NEEDED);
    bool is_within = is_enough && (slowdown.high <= threshold || worsening.high <= 0);
    change->significant = is_enough && (worsening.low > 0 || worsening.high < 0);
    if (change->significant)
        change->outcome = worsening.value > 0 ? OUTCOME_REGRESSION : OUTCOME_IMPROVEMENT;
    else if (is_within && (worsening.low == worsening.high || slowdown.low >= -threshold))
        change->outcome = OUTCOME_NO_CHANGE;
    else
        change->outcome = OUTCOME_INCONCLUSIVE;
    change->gate = is_within ? GATE_PASSED : is_enough && slowdown.low > threshold ? GATE_FAILED : GATE_INCONCLUSIVE;
}

/* `to_find` is the difference that the outcome is about, and `to_limit` how far the estimate is from the gate's. */
static void count_needs(struct metric_delta *change, struct sample_mean difference, bool lacks_executions, double risk,
                        double to_find, double to_limit) {
    if (change->outcome == OUTCOME_INCONCLUSIVE)
        change->needed =
            lacks_executions ? ITERATIONS_NEEDED : count_needed(difference, risk, to_find / MARGINS_TO_DETECT);
    if (change->gate == GATE_INCONCLUSIVE)
        change->needed_for_gate =
            lacks_executions ? ITERATIONS_NEEDED : count_needed(difference, risk, fabs(to_limit) / MARGINS_TO_DETECT);
}

static struct interval divided(struct interval interval, double divisor) {
    return (struct interval){interval.value / divisor, interval.low / divisor, interval.high / divisor};
}

struct metric_delta change_estimate(const struct metric *metric, struct observations observations, double risk,
                                    double threshold) {
    /* Noise multiplies a time or a rate, and the gate is about a ratio. */
    bool as_logarithms = metric->kind < METRIC_GATED_COUNT &&
                         are_positive(observations.base, observations.base_count) &&
                         are_positive(observations.candidate, observations.candidate_count);
    struct metric_delta change = {0};
    struct sample_mean measured = subtract(observations, as_logarithms, metric->resolution, &change);
    double scale = as_logarithms ? 1 : fabs(change.base), assumed = assumed_variance(metric, observations);
    double margin = is_gated_time(metric) ? observations.noise_margin * scale : 0;
    struct interval interval = sample_mean_interval(sample_mean_add_variance(measured, assumed * scale * scale), risk);
    interval.low -= margin;
    interval.high += margin;
    struct interval worsening = turned(interval, metric->worse);
    change.count = measured.count;
    change.base = as_logarithms ? exp(change.base) : change.base;
    change.delta = as_logarithms ? exponential(interval, change.base) : interval;
    change.candidate = change.base + change.delta.value;
    change.slowdown = as_logarithms ? exponential(worsening, 1) : divided(worsening, scale);
    judge(&change, metric, threshold);
    double limit = as_logarithms ? log1p(threshold) : threshold * scale;
    if (metric->kind < METRIC_GATED_COUNT)
        count_needs(&change, measured, assumed > 0, risk, limit, limit - worsening.value);
    return change;
}

/* Of two runs that took turns, a value counts only beside its partner. */
static double *costs_of(const double *values, size_t count, const double *partners, size_t partner_count,
                        bool is_inverted) {
    double *costs = g_new(double, count + 1);
    for (size_t i = 0; i < count; i++) {
        bool is_alone = partners && (i >= partner_count || isnan(partners[i]));
        costs[i] = is_alone ? (double)NAN : is_inverted ? 1 / values[i] : values[i];
    }
    return costs;
}

/* The candidate's mean less the base's. The base's spread counts as many times over as the candidate is larger, so that
 * the interval also holds for their ratio. Overwrites both. */
static struct sample_mean subtract_means(double *base, double *candidate, struct observations seen, double *ret_base) {
    struct sample_mean first = sample_mean_of_all(base, seen.base_count, 0);
    struct sample_mean second = sample_mean_of_all(candidate, seen.candidate_count, 0);
    double factor = first.mean > 0 ? MAX(second.mean / first.mean, 1) : 1;
    first.variance *= factor * factor;
    struct sample_mean difference = sample_mean_difference(first, second);
    if (seen.paired) {
        size_t count = MIN(seen.base_count, seen.candidate_count);
        for (size_t i = 0; i < count; i++)
            candidate[i] -= factor * base[i];
        difference = sample_mean_of_all(candidate, count, 0);
        difference.mean = second.mean - first.mean;
    }
    *ret_base = first.mean;
    return difference;
}

struct metric_delta change_estimate_mean(const struct metric *metric, struct observations seen, double risk,
                                         double threshold) {
    bool is_inverted = metric->worse < 0 && are_positive(seen.base, seen.base_count) &&
                       are_positive(seen.candidate, seen.candidate_count);
    g_autofree double *base =
        costs_of(seen.base, seen.base_count, seen.paired ? seen.candidate : NULL, seen.candidate_count, is_inverted);
    g_autofree double *candidate =
        costs_of(seen.candidate, seen.candidate_count, seen.paired ? seen.base : NULL, seen.base_count, is_inverted);
    double cost = 0, assumed = assumed_variance(metric, seen);
    struct sample_mean measured = subtract_means(base, candidate, seen, &cost);
    double larger = fabs(cost) + MAX(measured.mean, 0);
    struct interval interval =
        sample_mean_interval(sample_mean_add_variance(measured, assumed * larger * larger), risk);
    if (is_gated_time(metric) && cost > 0) {
        interval.low = MAX(cost + interval.low, 0) * exp(-seen.noise_margin) - cost;
        interval.high = (cost + interval.high) * exp(seen.noise_margin) - cost;
    }
    struct interval worsening = is_inverted ? interval : turned(interval, metric->worse);
    struct metric_delta change = {cost, cost + interval.value, interval, divided(worsening, fabs(cost)),
                                  measured.count};
    judge(&change, is_inverted ? &(struct metric){metric->kind, .unit = metric->unit, .worse = 1} : metric, threshold);
    double limit = threshold * fabs(cost);
    count_needs(&change, measured, assumed > 0, risk, MAX(limit, fabs(interval.value)), limit - worsening.value);
    if (is_inverted) {
        change.base = 1 / change.base;
        change.candidate = 1 / change.candidate;
        change.delta = (struct interval){change.candidate - change.base, 1 / (cost + interval.high) - change.base,
                                         1 / MAX(cost + interval.low, 0) - change.base};
    }
    return change;
}

enum outcome change_join_outcomes(const struct metric_delta *typical, const struct metric_delta *mean) {
    enum outcome first = MAX(typical->outcome, mean->outcome);
    return first == OUTCOME_IMPROVEMENT && MAX(typical->gate, mean->gate) != GATE_PASSED ? OUTCOME_INCONCLUSIVE : first;
}
