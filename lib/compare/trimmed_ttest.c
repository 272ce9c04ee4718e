#include "compare/trimmed_ttest.h"

#include <glib.h>
#include <math.h>

#include "base/order.h"

/* With fewer values, trimming would leave too little to tell their spread from. */
#define TRIMMED_SHARE 0.2
enum {
    TRIM_COUNT_MIN = 8,
    FRACTION_TERMS_MAX = 1000,
    NEWTON_STEPS_MAX = 100,
    DOF_MAX = 100000
};

static int compare_doubles(const void *left, const void *right) {
    return ORDER_OF(*(const double *)left, *(const double *)right);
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
    size_t cut = known < TRIM_COUNT_MIN ? 0 : (size_t)(trimmed_share * (double)known);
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
        sample.dof = MIN(sample.dof * pow(1 + variance / sample.variance, 2), DOF_MAX);
        sample.variance += variance;
    }
    return sample;
}

struct sample_mean sample_mean_add_measured(struct sample_mean sample, double variance, double dof) {
    if (sample.count == 1)
        return (struct sample_mean){sample.mean, variance, dof, 2};
    return sample_mean_difference((struct sample_mean){0, variance, dof, sample.count}, sample);
}

struct sample_mean sample_mean_difference(struct sample_mean first, struct sample_mean second) {
    double variance = first.variance + second.variance, share = variance > 0 ? first.variance / variance : 0.5;
    size_t count = MIN(first.count, second.count);
    double dof = count < 2 ? 0 : 1 / (share * share / first.dof + (1 - share) * (1 - share) / second.dof);
    return (struct sample_mean){second.mean - first.mean, variance, dof, count};
}

/* The continued fraction of the incomplete beta function (DLMF 8.17.22), evaluated by Lentz's method. */
static double beta_fraction(double x, double a, double b) {
    double value = 1, numerator = 1, denominator = INFINITY;
    for (int i = 1; i < FRACTION_TERMS_MAX; i++) {
        double m = floor(i / 2.0);
        double term = (i % 2 ? -(a + m) * (a + b + m) : m * (b - m)) * x / ((a + i - 1) * (a + i));
        numerator = 1 + term / numerator;
        denominator = 1 + term / denominator;
        value *= numerator / denominator;
        if (fabs(numerator / denominator - 1) < 1e-12)
            break;
    }
    return 1 / value;
}

/* With t = sqrt(dof) tan(angle), the density is a power of the angle's cosine, divided by whole_area. The fraction
 * converges quickly on one side of the distribution's shoulder, and that of the complement on the other. */
static double area_beyond(double angle, double dof, double whole_area) {
    double x = pow(cos(angle), 2), front = pow(cos(angle), dof) * sin(angle);
    return x < (dof + 2) / (dof + 5) ? front / dof * beta_fraction(x, dof / 2, 0.5)
                                     : whole_area / 2 - front * beta_fraction(pow(sin(angle), 2), 0.5, dof / 2);
}

/* The area is convex, so Newton's method approaches from below and never leaves the quarter circle. */
double student_quantile(double tail, double dof) {
    int sign;
    double whole_area = sqrt(G_PI) * exp(lgamma_r(dof / 2, &sign) - lgamma_r((dof + 1) / 2, &sign));
    double angle = 0, step = 1;
    for (int i = 0; i < NEWTON_STEPS_MAX && fabs(step) > 1e-7 * MIN(angle, G_PI_2 - angle); i++) {
        step = (area_beyond(angle, dof, whole_area) - tail * whole_area) / pow(cos(angle), dof - 1);
        angle += step;
    }
    return sqrt(dof) * tan(angle);
}

struct interval sample_mean_interval(struct sample_mean sample, double risk) {
    double margin =
        sample.count < 2 ? (double)INFINITY : student_quantile(risk / 2, MAX(sample.dof, 1)) * sqrt(sample.variance);
    return (struct interval){sample.mean, sample.mean - margin, sample.mean + margin};
}
