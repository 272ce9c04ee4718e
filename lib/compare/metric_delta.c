#include "compare/metric_delta.h"

#include <math.h>

/* A change of this many times the interval's margin is detected with a power of 80%. */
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
static struct sample_mean subtract(struct observations observed, bool as_logarithms, double resolution,
                                   struct metric_delta *change) {
    g_autofree double *base = scaled(observed.base, observed.base_count, as_logarithms);
    g_autofree double *candidate = scaled(observed.candidate, observed.candidate_count, as_logarithms);
    struct sample_mean first = sample_mean_of(base, observed.base_count, resolution);
    struct sample_mean difference =
        sample_mean_difference(first, sample_mean_of(candidate, observed.candidate_count, resolution));
    if (observed.paired) {
        size_t count = MIN(observed.base_count, observed.candidate_count);
        for (size_t i = 0; i < count; i++)
            candidate[i] -= base[i];
        difference = sample_mean_of(candidate, count, resolution * G_SQRT2);
    }
    change->base = first.mean;
    return difference;
}

static struct interval oriented(struct interval interval, int sign) {
    return sign < 0 ? (struct interval){-interval.value, -interval.high, -interval.low} : interval;
}

static struct interval exponential(struct interval logarithm, double factor) {
    return (struct interval){factor * expm1(logarithm.value), factor * expm1(logarithm.low),
                             factor * expm1(logarithm.high)};
}

/* The number of values needed for a margin. The margin shrinks with the square root of the count, and faster at first,
 * as the degrees of freedom grow. */
static size_t count_needed(struct sample_mean difference, double risk, double margin_wanted, double fixed_margin) {
    if (fixed_margin > 0 && fixed_margin >= margin_wanted)
        return NEEDED_MAX;
    margin_wanted = sqrt(margin_wanted * margin_wanted - fixed_margin * fixed_margin);
    if (difference.count < ITERATIONS_NEEDED)
        return ITERATIONS_NEEDED;
    size_t needed = difference.count + 1;
    for (; needed < NEEDED_MAX; needed += needed / 10 + 1) {
        double growth = (double)needed / (double)difference.count;
        if (student_quantile(risk / 2, MAX(difference.dof, 1) * growth) * sqrt(difference.variance / growth) <=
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

/* The variance assumed for the ratio of the two sides, where there are too few executions to measure it. */
static double assumed_variance(const struct metric *metric, struct observations observed) {
    return (is_gated_time(metric) || metric->benchmark) && !observed.history.runs
               ? assumed_side_variance(observed.base_executions, observed.base, observed.base_count) +
                     assumed_side_variance(observed.candidate_executions, observed.candidate, observed.candidate_count)
               : 0;
}

/* A side with too few executions to measure their variance may vary more than earlier runs that had more of them. */
static double history_side_variance(struct run_spread history, size_t executions, const double *values, size_t count) {
    executions = executions ?: sample_mean_of_all(values, count, 0).count;
    return history.variance *
           (executions < ITERATIONS_NEEDED ? fmax(history.iterations / (double)MAX(executions, 1), 1) : 1);
}

/* The variance between runs of the ratio of the two sides; 0 without a history. */
static double history_variance(struct observations observed) {
    return history_side_variance(observed.history, observed.base_executions, observed.base, observed.base_count) +
           history_side_variance(observed.history, observed.candidate_executions, observed.candidate,
                                 observed.candidate_count);
}

/* The interval of a difference, with the variance that the two runs cannot show. `scale` is what a ratio of 1 is. */
static struct interval widened_interval(struct sample_mean measured, const struct metric *metric,
                                        struct observations observed, double scale, double risk) {
    return sample_mean_interval(
        observed.history.runs
            ? sample_mean_add_measured(measured, history_variance(observed) * scale * scale, observed.history.runs - 1)
            : sample_mean_add_variance(measured, assumed_variance(metric, observed) * scale * scale),
        risk);
}

/* The part of an interval's margin that more iterations do not shrink. */
static double history_margin(struct run_spread history, double scale, double risk) {
    return history.runs ? scale * sqrt(2 * history.variance) * student_quantile(risk / 2, history.runs - 1) : 0;
}

static void classify(struct metric_delta *change, const struct metric *metric, bool has_history, double threshold) {
    struct interval slowdown = change->slowdown, worsening = oriented(change->delta, metric->worse);
    bool is_enough = change->count >= (has_history ? 1 : is_gated_time(metric) ? 2 : ITERATIONS_NEEDED);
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

/* Sets how many values would decide an inconclusive outcome or gate. `to_find` is the difference to detect, and
 * `to_limit` the distance from the estimate to the gate's limit. */
static void set_needed_counts(struct metric_delta *change, struct sample_mean difference, bool lacks_executions,
                              double fixed_margin, double risk, double to_find, double to_limit) {
    if (change->outcome == OUTCOME_INCONCLUSIVE)
        change->needed = lacks_executions ? ITERATIONS_NEEDED
                                          : count_needed(difference, risk, to_find / MARGINS_TO_DETECT, fixed_margin);
    if (change->gate == GATE_INCONCLUSIVE)
        change->needed_for_gate =
            lacks_executions ? ITERATIONS_NEEDED
                             : count_needed(difference, risk, fabs(to_limit) / MARGINS_TO_DETECT, fixed_margin);
}

static struct interval divided(struct interval interval, double divisor) {
    return (struct interval){interval.value / divisor, interval.low / divisor, interval.high / divisor};
}

struct metric_delta metric_delta_estimate(const struct metric *metric, struct observations observed, double risk,
                                          double threshold) {
    /* Noise multiplies a time or a rate, and the gate is about a ratio. */
    bool as_logarithms = metric->kind < METRIC_GATED_COUNT && are_positive(observed.base, observed.base_count) &&
                         are_positive(observed.candidate, observed.candidate_count);
    struct metric_delta change = {0};
    struct sample_mean measured = subtract(observed, as_logarithms, metric->resolution, &change);
    double scale = as_logarithms ? 1 : fabs(change.base), assumed = assumed_variance(metric, observed);
    double margin = is_gated_time(metric) ? observed.noise_margin * scale : 0;
    /* Each side of a function varies in proportion to its own time, which may be 0 in one of them. */
    double spread_scale = metric->benchmark ? hypot(change.base, change.base + measured.mean) / G_SQRT2 : scale;
    struct interval interval = widened_interval(measured, metric, observed, spread_scale, risk);
    interval.low -= margin;
    interval.high += margin;
    struct interval worsening = oriented(interval, metric->worse);
    change.count = measured.count;
    change.base = as_logarithms ? exp(change.base) : change.base;
    change.delta = as_logarithms ? exponential(interval, change.base) : interval;
    change.candidate = change.base + change.delta.value;
    change.slowdown = as_logarithms ? exponential(worsening, 1) : divided(worsening, scale);
    classify(&change, metric, observed.history.runs, threshold);
    double limit = as_logarithms ? log1p(threshold) : threshold * scale;
    if (metric->kind < METRIC_GATED_COUNT)
        set_needed_counts(&change, measured, assumed > 0, history_margin(observed.history, scale, risk), risk, limit,
                          limit - worsening.value);
    return change;
}

/* Copies the values, inverted if they are rates. In interleaved runs, a value without a partner becomes NaN. */
static double *costs_of(const double *values, size_t count, const double *partners, size_t partner_count,
                        bool is_inverted) {
    double *costs = g_new(double, count + 1);
    for (size_t i = 0; i < count; i++) {
        bool is_alone = partners && (i >= partner_count || isnan(partners[i]));
        costs[i] = is_alone ? (double)NAN : is_inverted ? 1 / values[i] : values[i];
    }
    return costs;
}

/* The candidate's mean minus the base's. If the candidate is larger, the base's spread is scaled by their ratio, so
 * that the interval also holds for the ratio. May overwrite `candidate`. */
static struct sample_mean subtract_means(double *base, double *candidate, struct observations observed,
                                         double *ret_base) {
    struct sample_mean first = sample_mean_of_all(base, observed.base_count, 0);
    struct sample_mean second = sample_mean_of_all(candidate, observed.candidate_count, 0);
    double factor = first.mean > 0 ? MAX(second.mean / first.mean, 1) : 1;
    first.variance *= factor * factor;
    struct sample_mean difference = sample_mean_difference(first, second);
    if (observed.paired) {
        size_t count = MIN(observed.base_count, observed.candidate_count);
        for (size_t i = 0; i < count; i++)
            candidate[i] -= factor * base[i];
        difference = sample_mean_of_all(candidate, count, 0);
        difference.mean = second.mean - first.mean;
    }
    *ret_base = first.mean;
    return difference;
}

struct metric_delta metric_delta_estimate_mean(const struct metric *metric, struct observations observed, double risk,
                                               double threshold) {
    bool is_inverted = metric->worse < 0 && are_positive(observed.base, observed.base_count) &&
                       are_positive(observed.candidate, observed.candidate_count);
    g_autofree double *base = costs_of(observed.base, observed.base_count, observed.paired ? observed.candidate : NULL,
                                       observed.candidate_count, is_inverted);
    g_autofree double *candidate = costs_of(observed.candidate, observed.candidate_count,
                                            observed.paired ? observed.base : NULL, observed.base_count, is_inverted);
    double cost = 0, assumed = assumed_variance(metric, observed);
    struct sample_mean measured = subtract_means(base, candidate, observed, &cost);
    double larger = fabs(cost) + MAX(measured.mean, 0);
    struct interval interval = widened_interval(measured, metric, observed, larger, risk);
    if (is_gated_time(metric) && cost > 0) {
        interval.low = MAX(cost + interval.low, 0) * exp(-observed.noise_margin) - cost;
        interval.high = (cost + interval.high) * exp(observed.noise_margin) - cost;
    }
    struct interval worsening = is_inverted ? interval : oriented(interval, metric->worse);
    struct metric_delta change = {cost, cost + interval.value, interval, divided(worsening, fabs(cost)),
                                  measured.count};
    classify(&change, is_inverted ? &(struct metric){metric->kind, .unit = metric->unit, .worse = 1} : metric,
             observed.history.runs, threshold);
    double limit = threshold * fabs(cost);
    set_needed_counts(&change, measured, assumed > 0, history_margin(observed.history, larger, risk), risk,
                      MAX(limit, fabs(interval.value)), limit - worsening.value);
    if (is_inverted) {
        change.base = 1 / change.base;
        change.candidate = 1 / change.candidate;
        change.delta = (struct interval){change.candidate - change.base, 1 / (cost + interval.high) - change.base,
                                         1 / MAX(cost + interval.low, 0) - change.base};
    }
    return change;
}

enum outcome metric_delta_combined_outcome(const struct metric_delta *typical, const struct metric_delta *mean) {
    enum outcome first = MAX(typical->outcome, mean->outcome);
    return first == OUTCOME_IMPROVEMENT && MAX(typical->gate, mean->gate) != GATE_PASSED ? OUTCOME_INCONCLUSIVE : first;
}
