#include "trend/trend_gate.h"

#include <math.h>

#include "trend/newest_run.h"

enum {
    RECENT_RUNS = 20
};

struct verdict_so_far {
    enum gate gate;
    char *reason; /* the first reason why it cannot pass */
};

G_GNUC_PRINTF(2, 3) static void set_inconclusive(struct verdict_so_far *verdict, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    verdict->reason = verdict->reason ?: g_strdup_vprintf(format, arguments);
    va_end(arguments);
    verdict->gate = MAX(verdict->gate, GATE_INCONCLUSIVE);
}

static bool is_gated(const struct history *history, const struct series *series) {
    if (isnan(series->values[history->count - 1]) || !series->worse)
        return false;
    bool has_others = false;
    for (unsigned i = 0; series->kind == METRIC_WALL && i < history->metrics->len; i++) {
        const struct series *other = history->metrics->pdata[i];
        has_others |= other != series && other->worse && !isnan(other->values[history->count - 1]);
    }
    return !has_others || history_has_fixed_work(history);
}

/* Whether a score has come back twice in the recent runs, as one does that is not measured every time. */
static bool is_intermittent(const struct history *history, const struct series *series) {
    unsigned starts = 0;
    bool had_value = false;
    for (unsigned i = history->count - MIN(history->count, RECENT_RUNS); i < history->count; i++) {
        if (history->runs[i].left_out)
            continue;
        starts += !had_value && !isnan(series->values[i]);
        had_value = !isnan(series->values[i]);
    }
    return starts > 2;
}

/* A score that goes missing may hide a regression. It counts as removed once it has been missing for a whole level. */
static bool has_gone_missing(const struct history *history, const struct series *series) {
    if (!series->worse || !isnan(series->values[history->count - 1]) || is_intermittent(history, series))
        return false;
    for (unsigned i = history->count, missing = 0; i-- > 0 && missing < LEVEL_RUNS_MIN;) {
        if (!isnan(series->values[i]))
            return true;
        missing += !history->runs[i].left_out;
    }
    return false;
}

static void check_newest(const struct history *history, struct verdict_so_far *verdict) {
    const struct history_run *newest = &history->runs[history->count - 1];
    if (history->damaged_id > newest->id)
        set_inconclusive(verdict, "the file of run %u is damaged, and it may be the newest of this name",
                         history->damaged_id);
    if (newest->left_out)
        set_inconclusive(verdict, "the newest run, %u, is left out as %s; record it again", newest->id,
                         newest->left_out);
    if (newest->lacks_results)
        set_inconclusive(verdict, "run %u lacks some of its scores or marks; record it again", newest->id);
    for (unsigned i = 0; i < history->metrics->len; i++) {
        const struct series *series = history->metrics->pdata[i];
        if (has_gone_missing(history, series))
            set_inconclusive(verdict, "run %u has no value for '%s', which earlier runs have", newest->id,
                             series->name);
    }
}

static void add_result(struct verdict_so_far *verdict, const char *name, const struct newest_run *result) {
    if (result->gate != GATE_INCONCLUSIVE)
        verdict->gate = MAX(verdict->gate, result->gate);
    else if (result->earlier < HISTORY_RUNS_MIN)
        set_inconclusive(verdict, "it takes %d earlier runs with %s, and there are %u", HISTORY_RUNS_MIN, name,
                         result->earlier);
    else if (result->is_common)
        set_inconclusive(verdict, "%s is over the limit, but often was for a single run; it takes a quieter host",
                         name);
    else if (isnan(result->slowdown.value))
        set_inconclusive(verdict, "%s is expected to be 0, and varies too much to tell a rise", name);
    else
        set_inconclusive(verdict,
                         "the change in %s lies between %+.1f%% and %+.1f%%; it takes runs that vary less, a wider "
                         "limit, or 'ringside compare' of the two commands",
                         name, 100 * result->slowdown.low, 100 * result->slowdown.high);
}

static void judge_metrics(const struct history *history, double limit, struct verdict_so_far *verdict,
                          json_object *list) {
    g_autoptr(GPtrArray) gated = g_ptr_array_new();
    for (unsigned i = 0; i < history->metrics->len; i++)
        if (is_gated(history, history->metrics->pdata[i]))
            g_ptr_array_add(gated, history->metrics->pdata[i]);
    for (unsigned i = 0; i < gated->len; i++) {
        struct series *series = gated->pdata[i];
        struct newest_run result = newest_run_judge(series, limit, gated->len);
        if (!result.earlier) /* a new benchmark cannot have become slower */
            continue;
        add_result(verdict, series->name, &result);
        json_object *entry = doc_append_map(list);
        series_describe_identity(series, entry);
        doc_set_double(entry, "expected", result.expected);
        doc_set_double(entry, "value", series->values[history->count - 1]);
        slowdown_describe(result.slowdown, entry);
        doc_set_string(entry, "gate", gate_name(result.gate));
    }
    if (!doc_length(list))
        set_inconclusive(verdict, "it takes %d earlier runs, and there are 0", HISTORY_RUNS_MIN);
    ROWS_SORT(list, "gate", "-change", "metric");
}

void trend_gate_describe(const struct history *history, struct optional_share limit, struct answer *answer) {
    DOC_SHARE(answer->doc, NULL, "gate", "gate_failed", "gate_reason", "threshold", "newest");
    if (!limit.is_set)
        return;
    struct verdict_so_far verdict = {GATE_PASSED};
    json_object *list = doc_add_list(answer->doc, "newest");
    if (history->count) {
        check_newest(history, &verdict);
        judge_metrics(history, limit.value, &verdict, list);
    } else {
        set_inconclusive(&verdict, "no run of this name has the selected times and tags");
    }
    doc_set_string(answer->doc, "gate", gate_name(verdict.gate));
    doc_set_bool(answer->doc, "gate_failed", verdict.gate == GATE_FAILED);
    doc_set_string(answer->doc, "gate_reason", verdict.gate == GATE_INCONCLUSIVE ? verdict.reason : NULL);
    doc_set_double(answer->doc, "threshold", limit.value);
    g_free(verdict.reason);
}
