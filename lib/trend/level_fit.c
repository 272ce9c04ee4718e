#include "trend/level_fit.h"

#include <math.h>

#include "trend/partition.h"

/* Two thirds of the differences between normal values are below this many standard deviations. */
#define DIFFERENCE_TWO_THIRDS 1.368

#define FIRST_SPREAD_SHARE 0.75

/* Noise alone makes a spike with this probability, in each direction. */
#define SPIKE_TAIL 0.0005

/* The likelihood of an outlier, relative to that of a value on its level. It is half of that at this many
 * standard deviations. */
#define OUTLIER_LIKELIHOOD 0.004
#define OUTLIER_DISTANCE 20

/* In placing a step, what a miss by one is worth beside a hit. */
#define NEAR_MISS_WORTH 0.9

/* A position is plausible for a step if it has this share of the best one's likelihood. */
#define PLAUSIBLE_SHARE 0.02

/* A step must fit better than a line by this many variances to rule out a drift. */
#define SHARP_STEP_GAIN 6.0

enum {
    REFINEMENTS = 2,
    RAMP_RUNS_MIN = 15,
    NOISY_RUNS_MIN = 5
};

void level_fit_free(struct level_fit *fit) {
    if (!fit)
        return;
    g_free(fit->values);
    g_free(fit->is_spike);
    g_free(fit->levels);
    g_free(fit);
}

double level_fit_value_at(const struct level_fit *fit, const struct level *level, unsigned position) {
    return level->mean + fit->slope * position;
}

static double residual_at(const struct level_fit *fit, const struct level *level, unsigned position) {
    return fit->values[position] - level_fit_value_at(fit, level, position);
}

static double slope_variance(const struct level_fit *fit) {
    return fit->has_drift ? fit->spread * fit->spread / MAX(fit->position_squares, 1) : 0;
}

/* If the two levels are noisier than the rest, their own noise counts. */
struct sample_mean level_fit_step(const struct level_fit *fit, const struct level *level) {
    const struct level *before = level - 1;
    double local = (before->squares + level->squares) / MAX(before->count + level->count - 2.0, 1);
    double variance =
        MAX(fit->spread * fit->spread, local) * (1.0 / MAX(before->count, 1) + 1.0 / MAX(level->count, 1));
    return (struct sample_mean){level->mean - before->mean,
                                variance + slope_variance(fit) * pow(level->centre - before->centre, 2), fit->dof,
                                fit->count};
}

struct sample_mean level_fit_drift(const struct level_fit *fit) {
    double length = fit->count - 1;
    return (struct sample_mean){fit->slope * length, slope_variance(fit) * length * length, fit->dof, fit->count};
}

struct sample_mean level_fit_predict(const struct level_fit *fit) {
    const struct level *last = &fit->levels[fit->level_count - 1];
    double noise = MAX(fit->spread * fit->spread, last->squares / MAX(last->count - 1.0, 1));
    return (struct sample_mean){level_fit_value_at(fit, last, fit->count),
                                noise * (1 + 1.0 / MAX(last->count, 1)) +
                                    slope_variance(fit) * pow(fit->count - last->centre, 2),
                                fit->dof, fit->count};
}

/* Steps and drift hardly affect the differences between neighbours. Their median would be too low for values that
 * alternate at random between two modes. */
static double spread_of_differences(const double *values, unsigned count) {
    unsigned differences = count - 1, padding = differences / 3;
    g_autofree double *sizes = g_new(double, count + padding);
    for (unsigned i = 0; i < differences + padding; i++) /* the padding moves the median to two thirds */
        sizes[i] = i < differences ? fabs(values[i + 1] - values[i]) : (double)INFINITY;
    return differences ? median_of_values(sizes, differences + padding) / DIFFERENCE_TWO_THIRDS : 0;
}

static double slope_between_halves(const double *values, unsigned count) {
    unsigned half = count / 2;
    g_autofree double *slopes = g_new(double, count);
    for (unsigned i = 0; i + half < count; i++)
        slopes[i] = (values[i + half] - values[i]) / half;
    return median_of_values(slopes, count - half);
}

static void mark_spikes(struct level_fit *fit, struct level *level, double limit) {
    double residuals = 0, positions = 0;
    level->count = 0;
    for (unsigned i = level->from; i < level->to; i++) {
        fit->is_spike[i] = fabs(residual_at(fit, level, i)) > limit;
        if (fit->is_spike[i])
            continue;
        level->count++;
        residuals += residual_at(fit, level, i);
        positions += i;
    }
    level->mean += residuals / MAX(level->count, 1);
    level->centre = positions / MAX(level->count, 1);
}

static void estimate_slope(struct level_fit *fit) {
    double products = 0;
    fit->position_squares = 0;
    for (const struct level *level = fit->levels; level < fit->levels + fit->level_count; level++) {
        for (unsigned i = level->from; i < level->to; i++) {
            double distance = fit->is_spike[i] ? 0 : i - level->centre;
            products += distance * residual_at(fit, level, i);
            fit->position_squares += distance * distance;
        }
    }
    double correction = products / MAX(fit->position_squares, 1);
    fit->slope += correction;
    for (struct level *level = fit->levels; level < fit->levels + fit->level_count; level++)
        level->mean -= correction * level->centre;
}

/* Least squares without the spikes, for the present bounds of the levels. */
static void estimate(struct level_fit *fit) {
    double limit = fit->spread * student_quantile(SPIKE_TAIL, MAX(fit->count - 1, 1)), squares = 0;
    for (unsigned i = 0; i < fit->level_count; i++)
        mark_spikes(fit, &fit->levels[i], limit);
    if (fit->has_drift)
        estimate_slope(fit);
    fit->dof = fit->has_drift ? -1 : 0;
    for (struct level *level = fit->levels; level < fit->levels + fit->level_count; level++) {
        level->squares = 0;
        for (unsigned i = level->from; i < level->to; i++)
            level->squares += fit->is_spike[i] ? 0 : pow(residual_at(fit, level, i), 2);
        squares += level->squares;
        fit->dof += MAX(level->count, 1) - 1;
    }
    fit->dof = MAX(fit->dof, 1);
    fit->spread = MAX(sqrt(squares / fit->dof), fit->spread_min);
}

/* Sets the levels, and returns their cost. A drift costs as much as a step. */
static double cut_into_levels(struct level_fit *fit) {
    g_autofree double *flattened = g_new(double, fit->count);
    g_autoptr(GArray) stretches = g_array_new(FALSE, FALSE, sizeof(struct stretch));
    for (unsigned i = 0; i < fit->count; i++)
        flattened[i] = fit->values[i] - fit->slope * i;
    double cost = partition_find(flattened, fit->count, fit->spread, stretches);
    const struct stretch *all = (const void *)stretches->data;
    fit->level_count = stretches->len;
    for (unsigned i = 0; i < stretches->len; i++)
        fit->levels[i] =
            (struct level){all[i].from, i + 1 < stretches->len ? all[i + 1].from : fit->count, .mean = all[i].level};
    return cost + (fit->has_drift ? PARTITION_CUT_COST : 0);
}

/* Outliers inflate the first spread. A step that is missed for that reason would inflate all later ones. */
static void cut_eagerly(struct level_fit *fit) {
    double spread = fit->spread;
    fit->spread *= FIRST_SPREAD_SHARE;
    cut_into_levels(fit);
    fit->spread = spread;
    estimate(fit);
}

static void refine(struct level_fit *fit) {
    for (int i = 0; i < REFINEMENTS; i++) {
        cut_into_levels(fit);
        estimate(fit);
    }
}

static bool is_significant(struct sample_mean change, double risk) {
    struct interval interval = sample_mean_interval(change, risk);
    return interval.low > 0 || interval.high < 0;
}

/* Gives a fit without drift one, if that lowers its cost. The search starts from no slope, which suits a drift beside
 * large steps, and from the overall slope, which suits a drift that was cut into steps. */
static void try_drift(struct level_fit *fit, double risk) {
    double spread = fit->spread, least_cost = cut_into_levels(fit), best_slope = 0;
    const double starts[] = {0, slope_between_halves(fit->values, fit->count)};
    fit->has_drift = true;
    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
        fit->slope = starts[i];
        refine(fit);
        bool is_real = is_significant(level_fit_drift(fit), risk);
        fit->spread = spread;
        double cost = cut_into_levels(fit);
        if (is_real && cost < least_cost) {
            least_cost = cost;
            best_slope = fit->slope;
        }
    }
    fit->slope = best_slope;
    fit->has_drift = best_slope != 0;
    refine(fit);
}

static double log_likelihood(const struct level_fit *fit, const struct level *level, unsigned position) {
    double distance = residual_at(fit, level, position) / fit->spread;
    return log(exp(-distance * distance / 2) + OUTLIER_LIKELIHOOD / (1 + fabs(distance) / OUTLIER_DISTANCE));
}

/* Moves the bound between a level and the one before to its best position, and finds the plausible ones. */
static void place_step(const struct level_fit *fit, struct level *level) {
    struct level *before = level - 1;
    g_autofree double *weights = g_new0(double, fit->count + 1);
    unsigned first = before->from + 1;
    double sum = 0, most = -INFINITY, best_worth = 0;
    for (unsigned i = first; i < level->to; i++) {
        weights[i] = sum += log_likelihood(fit, before, i - 1) - log_likelihood(fit, level, i - 1);
        most = MAX(most, sum);
    }
    for (unsigned i = first; i < level->to; i++)
        weights[i] = exp(weights[i] - most);
    level->earliest = level->to;
    for (unsigned i = first; i < level->to; i++) {
        if (weights[i] < PLAUSIBLE_SHARE)
            continue;
        level->earliest = MIN(level->earliest, i);
        level->latest = i;
        double worth = weights[i] + NEAR_MISS_WORTH * (weights[i - 1] + weights[i + 1]);
        if (worth > best_worth) {
            best_worth = worth;
            level->from = before->to = i;
        }
    }
}

static double spike_share(const struct level_fit *fit) {
    unsigned spikes = 0;
    for (unsigned i = 0; i < fit->count; i++)
        spikes += fit->is_spike[i];
    return (double)spikes / fit->count;
}

/* Whether a level is too long to be spikes that came together by chance. */
static bool is_lasting(const struct level_fit *fit, const struct level *level, double risk) {
    double places = level->from == 0 || level->to == fit->count ? 2 : fit->count;
    return level->count >= LEVEL_RUNS_MIN && places * pow(spike_share(fit), level->count) < risk;
}

/* The level after the weakest of the steps that may be chance, or NULL. The risk is divided among the positions. */
static struct level *find_doubtful_step(const struct level_fit *fit, double risk) {
    struct level *weakest = NULL;
    double least = INFINITY;
    for (struct level *level = fit->levels + 1; level < fit->levels + fit->level_count; level++) {
        struct sample_mean step = level_fit_step(fit, level);
        double strength = fabs(step.mean) / sqrt(step.variance);
        if (strength < least && !(is_lasting(fit, level - 1, risk) && is_lasting(fit, level, risk) &&
                                  is_significant(step, risk / fit->count))) {
            least = strength;
            weakest = level;
        }
    }
    return weakest;
}

static void remove_step(struct level_fit *fit, struct level *level) {
    struct level *before = level - 1;
    before->mean = level->count > before->count ? level->mean : before->mean;
    before->to = level->to;
    fit->level_count--;
    memmove(level, level + 1, (size_t)(fit->levels + fit->level_count - level) * sizeof *level);
    estimate(fit);
    estimate(fit);
}

/* The sum of the squared residuals of a level and the one before, for a fit that is a line from position `first` to
 * `last`, and constant on either side. */
static double ramp_squares(const struct level_fit *fit, const struct level *level, unsigned first, unsigned last) {
    double count = 0, x_sum = 0, y_sum = 0, xx_sum = 0, xy_sum = 0, yy_sum = 0;
    for (unsigned i = level[-1].from; i < level->to; i++) {
        if (fit->is_spike[i])
            continue;
        double x = CLAMP(i, first, last) - first, y = residual_at(fit, level, i);
        count++;
        x_sum += x;
        y_sum += y;
        xx_sum += x * x;
        xy_sum += x * y;
        yy_sum += y * y;
    }
    return yy_sum - y_sum * y_sum / count - pow(xy_sum - x_sum * y_sum / count, 2) / (xx_sum - x_sum * x_sum / count);
}

/* Tries a line through both levels, and lines that begin or end within them. */
static bool may_be_drift(const struct level_fit *fit, const struct level *level) {
    unsigned first = level[-1].from, last = level->to - 1;
    double least = ramp_squares(fit, level, first, last);
    for (unsigned length = RAMP_RUNS_MIN; length < last - first; length++)
        least = fmin(least, fmin(ramp_squares(fit, level, first, first + length),
                                 ramp_squares(fit, level, last - length, last)));
    return least - level[-1].squares - level->squares < SHARP_STEP_GAIN * fit->spread * fit->spread;
}

static struct level_fit *fit_levels(const double *values, unsigned count, double spread_min, double risk) {
    g_assert(count > 0);
    struct level_fit *fit = g_new(struct level_fit, 1);
    *fit = (struct level_fit){count,
                              g_memdup2(values, count * sizeof *values),
                              g_new0(bool, count),
                              g_new0(struct level, count),
                              .spread = fmax(spread_of_differences(values, count), spread_min),
                              .spread_min = spread_min};
    cut_eagerly(fit);
    refine(fit);
    if (count >= 2 * LEVEL_RUNS_MIN)
        try_drift(fit, risk);
    for (;;) {
        for (unsigned i = 1; i < fit->level_count; i++)
            place_step(fit, &fit->levels[i]);
        estimate(fit);
        struct level *doubtful = find_doubtful_step(fit, risk);
        if (!doubtful)
            break;
        remove_step(fit, doubtful);
    }
    for (unsigned i = 1; i < fit->level_count; i++)
        fit->levels[i].may_be_drift = may_be_drift(fit, &fit->levels[i]);
    return fit;
}

/* The largest spread within a level that is mostly spikes, or a long sequence of spikes on one side of their level; 0
 * if there is neither. */
static double spread_of_lasting_spikes(const struct level_fit *fit) {
    double largest = 0;
    for (const struct level *level = fit->levels; level < fit->levels + fit->level_count; level++) {
        unsigned length = level->to - level->from;
        if (length >= NOISY_RUNS_MIN && 2 * level->count <= length)
            largest = fmax(largest, spread_of_differences(fit->values + level->from, length));
        for (unsigned from = level->from, to = from; from < level->to; from = to = MAX(to, from + 1)) {
            while (to < level->to && fit->is_spike[to] &&
                   residual_at(fit, level, to) * residual_at(fit, level, from) > 0)
                to++;
            if (to - from >= NOISY_RUNS_MIN)
                largest = fmax(largest, spread_of_differences(fit->values + from, to - from));
        }
    }
    return largest;
}

/* A level that is much noisier than the others looks like spikes, and is found only with its own spread. */
struct level_fit *level_fit_new(const double *values, unsigned count, double spread_min, double risk) {
    g_autoptr(level_fit) fit = fit_levels(values, count, spread_min, risk);
    double spread = spread_of_lasting_spikes(fit);
    return spread > fit->spread ? fit_levels(values, count, spread, risk) : g_steal_pointer(&fit);
}
