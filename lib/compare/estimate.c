#include "compare/estimate.h"

#include <glib.h>
#include <math.h>

/* With fewer values, trimming would leave too little to tell their spread from. */
#define TRIMMED_SHARE 0.2
enum {
    TRIM_FROM_COUNT = 8,
    INTEGRATION_STEPS = 64,
    NEWTON_STEPS_MAX = 100,
    FREEDOM_MAX = 100000
};

static int compare_doubles(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

static double *sort_known(const double *values, size_t count, size_t *ret_count) {
    double *sorted = g_new(double, count + 1);
    size_t known = 0;
    for (size_t i = 0; i < count; i++)
        if (!isnan(values[i]))
            sorted[known++] = values[i];
    qsort(sorted, known, sizeof *sorted, compare_doubles);
    *ret_count = known;
    return sorted;
}

double median_of_values(const double *values, size_t count) {
    g_autofree double *sorted = sort_known(values, count, &count);
    return count ? sorted[(count - 1) / 2] : (double)NAN;
}

static struct sample_mean trimmed_mean(const double *values, size_t count, double resolution, double trimmed_share) {
    size_t known = 0;
    g_autofree double *sorted = sort_known(values, count, &known);
    if (known < 2)
        return (struct sample_mean){known ? sorted[0] : (double)NAN, INFINITY, 0, known};
    size_t cut = known < TRIM_FROM_COUNT ? 0 : (size_t)(trimmed_share * (double)known);
    /* Sums are of distances from the lowest, so that equal values give exactly that value and no spread. */
    double lowest = sorted[cut], range = sorted[known - 1 - cut] - lowest, kept = (double)(known - 2 * cut);
    double sum = 0, squares = 0;
    for (size_t i = cut; i < known - cut; i++)
        sum += sorted[i] - lowest;
    double winsorized_mean = (sum + (double)cut * range) / (double)known;
    for (size_t i = 0; i < known; i++)
        squares += pow(CLAMP(sorted[i] - lowest, 0, range) - winsorized_mean, 2);
    squares = MAX(squares, (double)(known - 1) * resolution * resolution / 2);
    return (struct sample_mean){lowest + sum / kept, squares / (kept * (kept - 1)), kept - 1, known};
}

struct sample_mean sample_mean_of(const double *values, size_t count, double resolution) {
    return trimmed_mean(values, count, resolution, TRIMMED_SHARE);
}

struct sample_mean sample_mean_of_all(const double *values, size_t count, double resolution) {
    return trimmed_mean(values, count, resolution, 0);
}

/* By the Welch-Satterthwaite equation. */
struct sample_mean sample_mean_add_variance(struct sample_mean sample, double variance) {
    if (variance > 0 && sample.count >= 2) {
        sample.freedom = MIN(sample.freedom * pow(1 + variance / sample.variance, 2), FREEDOM_MAX);
        sample.variance += variance;
    }
    return sample;
}

struct sample_mean sample_mean_difference(struct sample_mean first, struct sample_mean second) {
    double variance = first.variance + second.variance, share = variance > 0 ? first.variance / variance : 0.5;
    size_t count = MIN(first.count, second.count);
    double freedom = count < 2 ? 0 : 1 / (share * share / first.freedom + (1 - share) * (1 - share) / second.freedom);
    return (struct sample_mean){second.mean - first.mean, variance, freedom, count};
}

/* With t = sqrt(freedom) tan(angle), the density is a power of the angle's cosine, times a constant. */
static double density(double angle, double freedom) {
    return pow(fabs(cos(angle)), freedom - 1);
}

/* By Simpson's rule. */
static double area_beyond(double angle, double freedom) {
    double step = MIN(G_PI_2 - angle, 6 / sqrt(freedom)) / INTEGRATION_STEPS, sum = 0;
    for (int i = 0; i <= INTEGRATION_STEPS; i++)
        sum += (i == 0 || i == INTEGRATION_STEPS ? 1 : i % 2 ? 4 : 2) * density(angle + i * step, freedom);
    return sum * step / 3;
}

/* The area is convex, so Newton's method approaches from below and never leaves the quarter circle. */
double student_quantile(double tail, double freedom) {
    double wanted = 2 * tail * area_beyond(0, freedom), angle = 0, step = 1;
    for (int i = 0; i < NEWTON_STEPS_MAX && fabs(step) > 1e-7 * MIN(angle, G_PI_2 - angle); i++) {
        step = (area_beyond(angle, freedom) - wanted) / density(angle, freedom);
        angle += step;
    }
    return sqrt(freedom) * tan(angle);
}

struct interval sample_mean_interval(struct sample_mean sample, double risk) {
    double margin = sample.count < 2 ? (double)INFINITY
                                     : student_quantile(risk / 2, MAX(sample.freedom, 1)) * sqrt(sample.variance);
    return (struct interval){sample.mean, sample.mean - margin, sample.mean + margin};
}
