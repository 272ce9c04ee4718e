#include "trend/function_changes.h"

#include <math.h>

#include "compare/comparison.h"

/* The share of the functions' change that one must have to be named. A harness's other benchmarks may have changed in
 * the same run, so a score takes more. */
#define MOST_OF_TIME 0.5
#define MOST_OF_SCORE 0.8

enum {
    FUNCTIONS_LISTED = 5,
    RUNS_A_SIDE_MAX = 15 /* runs far from the step would bring in the functions' other changes */
};

/* A function's time over some positions of another series, without that series' spikes. */
static struct sample_mean mean_over(const struct series *function, const struct series *series, unsigned from,
                                    unsigned to) {
    double values[RUNS_A_SIDE_MAX];
    for (unsigned i = from; i < to; i++)
        values[i - from] = series->fit->is_spike[i] ? (double)NAN : function->values[series->runs[i]];
    return sample_mean_of(values, to - from, function->resolution);
}

static void add_if_changed(const struct series *function, const struct series *series, const struct level *level,
                           double risk, json_object *list) {
    if (function->benchmark && !g_str_equal(function->benchmark, series->name))
        return;
    unsigned from = level->from - MIN(level->from - level[-1].from, RUNS_A_SIDE_MAX);
    struct sample_mean before = mean_over(function, series, from, level->from);
    struct sample_mean after = mean_over(function, series, level->from, MIN(level->to, level->from + RUNS_A_SIDE_MAX));
    struct interval delta = sample_mean_interval(sample_mean_difference(before, after), risk);
    if (!(delta.low > 0 || delta.high < 0))
        return;
    json_object *entry = doc_append_map(list);
    doc_set_string(entry, "function", function->name);
    doc_set_int(entry, "before_ns", llround(before.mean));
    doc_set_int(entry, "after_ns", llround(after.mean));
    doc_set_int(entry, "delta_ns", llround(delta.value));
}

/* `list` has the largest change in the step's direction first. */
static bool first_accounts_for_step(json_object *list, const struct series *series, const struct level *level) {
    struct interval step = sample_mean_interval(level_fit_step(series->fit, level), 1 - COMPARISON_CONFIDENCE);
    double sign = step.value > 0 ? 1 : -1, own_ns = sign * doc_double(doc_at(list, 0), "delta_ns"), all_ns = 0;
    for (size_t i = 0; i < doc_length(list); i++)
        all_ns += fmax(sign * doc_double(doc_at(list, i), "delta_ns"), 0);
    if (!series->worse || own_ns <= (series->kind == METRIC_SCORE ? MOST_OF_SCORE : MOST_OF_TIME) * all_ns)
        return false;
    /* The step may be in time off the CPU, which no function's samples show. */
    double base = level_fit_value_at(series->fit, level - 1, level->from);
    double share = fabs(series_slowdown(series, base, step).value);
    double whole_ns =
        series->kind == METRIC_WALL ? series_unscaled(series, base) : doc_double(doc_at(list, 0), "before_ns");
    return own_ns > MOST_OF_TIME * share * whole_ns;
}

void function_changes_describe(const struct history *history, const struct series *series, const struct level *level,
                               json_object *row) {
    json_object *list = doc_add_list(row, "functions");
    for (unsigned i = 0; i < history->functions->len; i++)
        add_if_changed(history->functions->pdata[i], series, level,
                       (1 - COMPARISON_CONFIDENCE) / history->functions->len, list);
    ROWS_SORT(list, level->mean > level[-1].mean ? "-delta_ns" : "delta_ns", "function");
    doc_set_string(row, "function",
                   first_accounts_for_step(list, series, level) ? doc_string(doc_at(list, 0), "function") : NULL);
    for (size_t i = 0; i < doc_length(list); i++)
        doc_set_int(doc_at(list, i), "size", ABS(doc_int(doc_at(list, i), "delta_ns")));
    ROWS_SORT(list, "-size", "function");
    if (doc_length(list) > FUNCTIONS_LISTED)
        json_object_array_del_idx(list, FUNCTIONS_LISTED, doc_length(list) - FUNCTIONS_LISTED);
    for (size_t i = 0; i < doc_length(list); i++)
        json_object_object_del(doc_at(list, i), "size");
}
