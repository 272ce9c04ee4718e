#include "trend/trend.h"

#include <math.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/order.h"
#include "base/text.h"
#include "compare/comparison.h"
#include "query/inspect/runs.h"
#include "query/plan/plan_run.h"
#include "trend/condition_changes.h"
#include "trend/function_changes.h"
#include "trend/renamed_functions.h"
#include "trend/trend_gate.h"

/* A function's change is reported if it is this share of the time of all functions. */
#define FUNCTION_CHANGE_MIN 0.005

enum {
    STEADY_FUNCTIONS_LISTED = 10,
    IDS_LISTED = 5
};

static struct interval slowdown_of(const struct series *series, double base, struct sample_mean difference) {
    return series_slowdown(series, base, sample_mean_interval(difference, 1 - COMPARISON_CONFIDENCE));
}

static double level_at(const struct series *series, const struct level *level, unsigned position) {
    return series_unscaled(series, level_fit_value_at(series->fit, level, position));
}

static void set_start(json_object *row, const struct history_run *run) {
    g_autofree char *start = clock_format_rfc3339(run->start_ns);
    doc_set_string(row, "start", start);
}

/* A step may have begun in a run that has no value, just before the first that shows it. */
static uint32_t earliest_id(const struct history *history, const struct series *series, const struct level *level) {
    return history->runs[series->runs[level->earliest - 1] + 1].id;
}

static uint32_t latest_id(const struct history *history, const struct series *series, const struct level *level) {
    return history->runs[series->runs[level->latest]].id;
}

static void describe_step(const struct history *history, const struct series *series, const struct level *level,
                          json_object *row) {
    const struct history_run *run = &history->runs[series->runs[level->from]];
    series_describe_identity(series, row);
    doc_set_int(row, "run", run->id);
    doc_set_int(row, "earliest_run", earliest_id(history, series, level));
    doc_set_int(row, "latest_run", latest_id(history, series, level));
    set_start(row, run);
    doc_set(row, "tags", json_object_get(run->tags));
    doc_set_string(row, "commit", doc_string(run->tags, "commit"));
    doc_set_string(row, "previous_commit", doc_string(history->runs[series->runs[level->from - 1]].tags, "commit"));
    doc_set_double(row, "before", level_at(series, level - 1, level->from));
    doc_set_double(row, "after", level_at(series, level, level->from));
    slowdown_describe(slowdown_of(series, level_fit_value_at(series->fit, level - 1, level->from),
                                  level_fit_step(series->fit, level)),
                      row);
    doc_set_bool(row, "may_be_drift", level->may_be_drift);
    condition_changes_describe(history, series, level, doc_add_list(row, "differences"));
    if (series->kind == METRIC_FUNCTION) {
        doc_add_list(row, "functions");
        doc_set_string(row, "function", series->name);
    } else {
        function_changes_describe(history, series, level, row);
    }
}

/* The newest values, if they are all spikes on one side: they may be a step that has not lasted long enough. */
static void describe_pending(const struct history *history, const struct series *series, json_object *entry) {
    const struct level_fit *fit = series->fit;
    const struct level *last = &fit->levels[fit->level_count - 1];
    unsigned from = fit->count;
    double sum = 0;
    for (; from > last->from && fit->is_spike[from - 1]; from--) {
        double residual = fit->values[from - 1] - level_fit_value_at(fit, last, from - 1);
        if (residual * sum < 0)
            break;
        sum += residual;
    }
    doc_set(entry, "pending", NULL);
    if (from == fit->count || fit->count < 2 * LEVEL_RUNS_MIN)
        return;
    json_object *pending = doc_add_map(entry, "pending");
    struct interval mean = {sum / (fit->count - from)};
    doc_set_int(pending, "run", history->runs[series->runs[from]].id);
    doc_set_double(pending, "change", series_slowdown(series, level_fit_value_at(fit, last, from), mean).value);
}

static void describe_series(const struct history *history, const struct series *series, json_object *entry) {
    const struct level_fit *fit = series->fit;
    series_describe_identity(series, entry);
    json_object *values = doc_add_list(entry, "values"), *levels = doc_add_list(entry, "levels");
    json_object *spikes = doc_add_list(entry, "spikes");
    for (unsigned i = 0; i < history->count; i++)
        json_object_array_add(values, doc_new_double(series->values[i]));
    for (const struct level *level = fit->levels; level < fit->levels + fit->level_count; level++) {
        json_object *part = doc_append_map(levels);
        doc_set_int(part, "first_run", history->runs[series->runs[level->from]].id);
        doc_set_int(part, "last_run", history->runs[series->runs[level->to - 1]].id);
        doc_set_double(part, "first", level_at(series, level, level->from));
        doc_set_double(part, "last", level_at(series, level, level->to - 1));
    }
    for (unsigned i = 0; i < fit->count; i++)
        if (fit->is_spike[i])
            json_object_array_add(spikes, json_object_new_int64(history->runs[series->runs[i]].id));
    double now = level_fit_predict(fit).mean;
    doc_set_double(entry, "spread",
                   fit->count < LEVEL_RUNS_MIN ? (double)NAN
                                               : series_slowdown(series, now, (struct interval){fit->spread}).value);
    doc_set(entry, "drift", NULL);
    if (fit->has_drift)
        slowdown_describe(slowdown_of(series, fit->levels[0].mean, level_fit_drift(fit)), doc_add_map(entry, "drift"));
    describe_pending(history, series, entry);
}

static void describe_metrics(const struct history *history, struct answer *answer) {
    for (unsigned i = 0; i < history->metrics->len; i++) {
        struct series *series = history->metrics->pdata[i];
        series_fit(series, history->count, SERIES_RISK / history->metrics->len);
        for (unsigned j = 1; j < series->fit->level_count; j++)
            describe_step(history, series, &series->fit->levels[j], doc_append_map(answer->rows));
        describe_series(history, series, doc_append_map(doc_get(answer->doc, "series")));
    }
}

static double present_level(const struct series *series) {
    return series_unscaled(series, level_fit_predict(series->fit).mean);
}

static int compare_largest_first(const void *left, const void *right) {
    const struct series *first = *(struct series *const *)left, *second = *(struct series *const *)right;
    return ORDER_OF(present_level(second), present_level(first)) ?: strcmp(first->name, second->name);
}

/* Whether one of the first `row_count` rows lists the function, or is a step the same way at about the same run. */
static bool is_part_of_a_row(const struct history *history, const struct series *function, const struct level *level,
                             json_object *rows, size_t row_count) {
    for (size_t i = 0; i < row_count; i++) {
        json_object *row = doc_at(rows, i), *listed = doc_get(row, "functions");
        if (doc_int(row, "earliest_run") > latest_id(history, function, level) ||
            doc_int(row, "latest_run") < earliest_id(history, function, level))
            continue;
        if ((doc_double(row, "change") > 0) == (level->mean > level[-1].mean))
            return true;
        for (size_t j = 0; j < doc_length(listed); j++)
            if (doc_is(doc_at(listed, j), "function", function->name))
                return true;
    }
    return false;
}

static void describe_functions(const struct history *history, struct answer *answer) {
    size_t metric_rows = doc_length(answer->rows);
    double least_ns = 0;
    for (unsigned i = 0; i < history->functions->len; i++) {
        series_fit(history->functions->pdata[i], history->count, SERIES_RISK / 2 / history->functions->len);
        least_ns += FUNCTION_CHANGE_MIN * present_level(history->functions->pdata[i]);
    }
    g_ptr_array_sort(history->functions, compare_largest_first);
    for (unsigned i = 0; i < history->functions->len; i++) {
        const struct series *series = history->functions->pdata[i];
        const struct level *first = series->fit->levels;
        bool has_changed =
            fabs(level_at(series, first, series->fit->count - 1) - level_at(series, first, 0)) > least_ns;
        for (const struct level *level = first + 1; level < first + series->fit->level_count; level++) {
            if (fabs(level_at(series, level, level->from) - level_at(series, level - 1, level->from)) < least_ns)
                continue;
            has_changed = true;
            if (!is_part_of_a_row(history, series, level, answer->rows, metric_rows))
                describe_step(history, series, level, doc_append_map(answer->rows));
        }
        if (has_changed || (i < STEADY_FUNCTIONS_LISTED && present_level(series) >= least_ns))
            describe_series(history, series, doc_append_map(doc_get(answer->doc, "series")));
    }
}

static void note_left_out(const struct history *history, struct answer *answer) {
    g_autoptr(json_object) by_reason = json_object_new_object();
    for (unsigned i = history->count; i-- > 0;) {
        const char *reason = history->runs[i].left_out;
        if (reason)
            json_object_array_add(doc_get(by_reason, reason) ?: doc_add_list(by_reason, reason),
                                  json_object_new_int64(history->runs[i].id));
    }
    json_object_object_foreach (by_reason, reason, ids) {
        g_autoptr(GPtrArray) texts = g_ptr_array_new();
        for (size_t i = 0; i < doc_length(ids); i++)
            g_ptr_array_add(texts, (char *)json_object_get_string(doc_at(ids, i)));
        g_autofree char *list = text_join_some(texts, IDS_LISTED);
        answer_note(answer, "%s runs are left out: %s", reason, list);
    }
}

static void describe_runs(const struct history *history, struct answer *answer) {
    json_object *list = doc_add_list(answer->doc, "runs");
    unsigned used = 0, with_functions = 0;
    for (unsigned i = 0; i < history->count; i++) {
        const struct history_run *run = &history->runs[i];
        json_object *entry = doc_append_map(list);
        doc_set_int(entry, "id", run->id);
        set_start(entry, run);
        doc_set(entry, "tags", json_object_get(run->tags));
        doc_set_string(entry, "left_out", run->left_out);
        used += !run->left_out;
        with_functions += run->has_functions;
    }
    doc_set_int(answer->doc, "used", used);
    doc_set_bool(answer->doc, "has_enough_runs", used >= 2 * LEVEL_RUNS_MIN);
    if (history->count)
        answer_set_window(answer, history->runs[0].start_ns, history->runs[history->count - 1].end_ns);
    if (used < 2 * LEVEL_RUNS_MIN)
        answer_note(answer, "it takes at least %d usable runs to find a step", 2 * LEVEL_RUNS_MIN);
    note_left_out(history, answer);
    if (with_functions < used)
        answer_note(answer, "%u of the runs have no data on functions", used - with_functions);
}

static bool has_step_in_time(json_object *rows) {
    for (size_t i = 0; i < doc_length(rows); i++)
        if (doc_is(doc_at(rows, i), "kind", "wall") || doc_is(doc_at(rows, i), "kind", "function"))
            return true;
    return false;
}

/* With --run, the history ends at that run. */
static int choose_scope(const struct request *request, struct history_scope *ret_scope, GError **error) {
    const struct selection *selection = &request->selection;
    if (selection->iteration || selection->pids || selection->tids)
        return error_set(error, ERROR_USAGE, "--%s selects a part of one run, and trend follows many",
                         selection->iteration ? "iteration"
                         : selection->pids    ? "pid"
                                              : "only-threads");
    g_autoptr(store) store = NULL;
    g_autoptr(run) last = NULL;
    int r = runs_filter_check(request, error) ?: store_open(request->store, &store, error);
    if (r == 0 && selection->run)
        r = run_find(store, selection->run, NULL, &last, error);
    if (r != 0)
        return r;
    if (last && !doc_is(last->doc, "name", request->trend.name))
        return error_set(error, ESRCH, "run %u is not named '%s'", last->id, request->trend.name);
    *ret_scope = (struct history_scope){request->trend.name, last ? last->id : UINT32_MAX, .with_functions = true};
    return 0;
}

/* Tells a name that no run has, which is an error, from a selection that leaves no run. */
static int check_name(const struct request *request, GError **error) {
    g_autoptr(store) store = NULL;
    g_autoptr(run) run = NULL;
    int r = store_open(request->store, &store, error) ?: run_find(store, request->trend.name, NULL, &run, error);
    if (r == 0 && !doc_is(run->doc, "name", request->trend.name))
        return error_set(error, ESRCH, "trend takes a name, and that of run %u is '%s'", run->id,
                         doc_string(run->doc, "name") ?: "");
    return r;
}

int query_trend(const struct request *request, struct answer *answer, GError **error) {
    struct history_scope scope = {0};
    g_autoptr(history) history = NULL;
    int r = choose_scope(request, &scope, error) ?: history_read(request, scope, answer, &history, error);
    if (r == 0 && !history->count)
        r = check_name(request, error);
    if (r != 0)
        return r;
    doc_set_string(answer->doc, "name", scope.name);
    doc_set_double(answer->doc, "confidence", COMPARISON_CONFIDENCE);
    doc_add_list(answer->doc, "series");
    describe_runs(history, answer);
    renamed_functions_join(history, answer);
    describe_metrics(history, answer);
    describe_functions(history, answer);
    trend_gate_describe(history, request->trend.fail_above, answer);
    ROWS_SORT(answer->rows, "-run", "-kind", "-change", "metric");
    doc_set_int(answer->doc, "steps", (int64_t)doc_length(answer->rows));
    if (!history_has_fixed_work(history) && has_step_in_time(answer->rows))
        answer_note(answer, "the runs are not known to have done the same amount of work, so wall time and the times "
                            "of functions may change for that reason");
    ANSWER_COLUMNS(answer, {"metric"}, {"kind"}, {"unit"}, {"run"}, {"earliest_run"}, {"latest_run"}, {"start"},
                   {"commit"}, {"tags"}, {"before"}, {"after"}, {"change"}, {"low"}, {"high"}, {"function"},
                   {"may_be_drift"}, {"differences"});
    return 0;
}
