#include "trend/series.h"

#include <math.h>

/* The least noise that is assumed, as a share of the value, so that a constant series has a spread too. */
#define SPREAD_MIN 0.0005
#define SPREAD_OF_ZEROS 1e-100

struct series *series_new(const struct metric *metric, unsigned count) {
    struct series series = {
        metric->kind,           g_strdup(metric->name),
        g_strdup(metric->unit), metric->worse,
        .count = count,         g_new(double, count + 1),
        .work_min = INFINITY,   .benchmark = metric->benchmark ? g_strdup(metric->benchmark->name) : NULL};
    for (unsigned i = 0; i < count; i++)
        series.values[i] = NAN;
    return g_memdup2(&series, sizeof series);
}

void series_free(struct series *series) {
    g_free(series->name);
    g_free(series->unit);
    g_free(series->benchmark);
    g_free(series->values);
    g_free(series->runs);
    level_fit_free(series->fit);
    g_free(series);
}

double series_scaled(const struct series *series, double value) {
    double scaled = series->scale == SCALE_LOGARITHM ? log(value)
                    : series->scale == SCALE_ROOT    ? sqrt(MAX(value, 0))
                                                     : value;
    return series->worse < 0 ? -scaled : scaled;
}

double series_unscaled(const struct series *series, double scaled) {
    scaled = series->worse < 0 ? -scaled : scaled;
    return series->scale == SCALE_LOGARITHM ? exp(scaled)
           : series->scale == SCALE_ROOT    ? pow(MAX(scaled, 0), 2)
                                            : scaled;
}

static double slowdown_of(const struct series *series, double base, double difference) {
    if (series->scale == SCALE_LOGARITHM)
        return expm1(difference);
    if (fabs(base) < series->fit->spread_min)
        return NAN;
    return series->scale == SCALE_ROOT ? series_unscaled(series, base + difference) / (base * base) - 1
                                       : difference / fabs(base);
}

struct interval series_slowdown(const struct series *series, double base, struct interval difference) {
    return (struct interval){slowdown_of(series, base, difference.value), slowdown_of(series, base, difference.low),
                             slowdown_of(series, base, difference.high)};
}

void series_fit(struct series *series, unsigned run_count, double risk) {
    series->scale = series->kind == METRIC_FUNCTION ? SCALE_ROOT : SCALE_LOGARITHM;
    for (unsigned i = 0; i < series->count && series->scale == SCALE_LOGARITHM; i++)
        if (series->values[i] <= 0)
            series->scale = SCALE_LINEAR;
    g_autofree double *scaled = g_new(double, run_count + 1), *sizes = g_new(double, run_count + 1);
    series->runs = g_renew(unsigned, series->runs, run_count + 1);
    unsigned known = 0;
    for (unsigned i = 0; i < run_count; i++) {
        if (isnan(series->values[i]))
            continue;
        scaled[known] = series_scaled(series, series->values[i]);
        sizes[known] = scaled[known] != 0 ? fabs(scaled[known]) : (double)NAN;
        series->runs[known++] = i;
    }
    double size = series->scale == SCALE_LOGARITHM ? 1 : median_of_values(sizes, known);
    double one_sample = series->resolution / (2 * fmax(size, sqrt(series->resolution)));
    double spread_min = fmax(fmax(SPREAD_MIN * size, one_sample), SPREAD_OF_ZEROS);
    level_fit_free(series->fit);
    series->fit = known ? level_fit_new(scaled, known, spread_min, risk) : NULL;
}

void slowdown_describe(struct interval slowdown, json_object *row) {
    doc_set_double(row, "change", slowdown.value);
    doc_set_double(row, "low", slowdown.low);
    doc_set_double(row, "high", slowdown.high);
}

void series_describe_identity(const struct series *series, json_object *row) {
    g_autofree char *name = g_strconcat(series->name, series->benchmark ? " in " : NULL, series->benchmark, NULL);
    doc_set_string(row, "metric", name);
    doc_set_string(row, "benchmark", series->benchmark);
    doc_set_string(row, "kind", metric_kind_name(series->kind));
    doc_set_string(row, "unit", series->unit);
    doc_set_string(row, "better", !series->worse ? NULL : series->worse > 0 ? "lower" : "higher");
}
