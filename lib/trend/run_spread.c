#include "trend/run_spread.h"

#include <math.h>

#include "trend/history.h"
#include "trend/newest_run.h"

enum {
    RUNS_READ_MAX = 20,
    RARE_SPIKE_ONE_IN = 10
};

/* Uses the runs since the last step. Their drift counts as variation, and so do their spikes unless those are rare. */
static struct run_spread spread_of(const struct history *history, struct series *series) {
    series_fit(series, history->count, SERIES_RISK);
    const struct level_fit *fit = series->fit;
    if (!fit || series->scale != SCALE_LOGARITHM)
        return (struct run_spread){0};
    const struct level *last = &fit->levels[fit->level_count - 1];
    unsigned length = last->to - last->from, count = 0;
    bool skips_spikes = (length - last->count) * RARE_SPIKE_ONE_IN <= length;
    double values[RUNS_READ_MAX], iterations = 0;
    for (unsigned i = last->from; i < last->to; i++) {
        if (skips_spikes && fit->is_spike[i])
            continue;
        values[count++] = fit->values[i];
        iterations += history->runs[series->runs[i]].iterations;
    }
    if (count < HISTORY_RUNS_MIN)
        return (struct run_spread){0};
    double variance = sample_mean_of_all(values, count, 0).variance * count;
    return (struct run_spread){count, fmax(variance, fit->spread_min * fit->spread_min), iterations / count};
}

void run_spread_from_history(const struct request *request, uint32_t other_id, struct measurements *run) {
    struct history_scope scope = {doc_string(run->run, "name"), (uint32_t)doc_int(run->run, "id") - 1, other_id,
                                  RUNS_READ_MAX};
    g_autoptr(answer) notes = answer_new();
    g_autoptr(history) history = NULL;
    if (run->is_file || !scope.name || history_read(request, scope, notes, &history, NULL) != 0)
        return;
    for (unsigned i = 0; i < run->metrics->len; i++) {
        struct metric *metric = run->metrics->pdata[i];
        struct series *series = metric->kind < METRIC_GATED_COUNT ? history_find(history, metric) : NULL;
        if (series)
            metric->history = spread_of(history, series);
    }
}
