#include "trend/history.h"

#include <math.h>

#include "base/error.h"
#include "compare/metric_pairs.h"
#include "query/inspect/runs.h"
#include "query/sched/noise_verdict.h"

/* A function is followed from the first run in which it takes this share of the sampled time. */
#define FOLLOWED_SHARE 0.001

#define SAME_WORK_SHARE 0.01

/* Sums of squares of larger values would overflow. */
#define VALUE_MAX 1e100

struct history_loader {
    struct history *history;
    GHashTable *by_key;
    json_object
        *fixed_ops; /* by benchmark: those of an iteration of its first run, which its functions are scaled to */
    struct measurements *previous; /* of the last run that was used, for scores whose names change; or NULL */
};

void history_free(struct history *history) {
    if (!history)
        return;
    for (unsigned i = 0; i < history->count; i++) {
        json_object_put(history->runs[i].tags);
        json_object_put(history->runs[i].conditions);
        json_object_put(history->runs[i].benchmarks);
    }
    g_free(history->runs);
    g_ptr_array_unref(history->metrics);
    g_ptr_array_unref(history->functions);
    g_free(history);
}

struct series *history_find(const struct history *history, const struct metric *metric) {
    for (unsigned i = history->metrics->len; i-- > 0;) {
        struct series *series = history->metrics->pdata[i];
        if (series->kind == metric->kind && g_str_equal(series->name, metric->name) &&
            g_str_equal(series->unit, metric->unit))
            return series;
    }
    return NULL;
}

bool history_has_fixed_work(const struct history *history) {
    for (unsigned i = 0; i < history->metrics->len; i++) {
        const struct series *series = history->metrics->pdata[i];
        if (series->kind != METRIC_WALL && series->worse &&
            series->work_max - series->work_min >= SAME_WORK_SHARE * series->work_min)
            return false;
    }
    return true;
}

/* The wall time of an import or a timed run is only the length of its recording. */
static const char *why_unusable(const struct run *run) {
    json_object *iterations = doc_get(run->doc, "iterations");
    if (doc_get(run->doc, "import"))
        return "imported";
    if (doc_bool(run->doc, "window"))
        return "timed";
    for (size_t i = 0; i < doc_length(iterations); i++)
        if (doc_int(doc_at(iterations, i), "exit_code"))
            return "failed";
    if (doc_int(run->doc, "warmup_exit_code"))
        return "failed";
    return run->end_ns && doc_bool(run->doc, "finished") && doc_length(iterations) ? NULL : "unfinished";
}

static void flatten(const char *prefix, json_object *map, json_object *flat) {
    if (!json_object_is_type(map, json_type_object))
        return;
    json_object_object_foreach (map, key, value) {
        g_autofree char *name = g_strconcat(prefix, ".", key, NULL);
        if (json_object_is_type(value, json_type_object))
            flatten(name, value, flat);
        else
            doc_set(flat, name, json_object_get(value));
    }
}

static json_object *conditions_of_run(json_object *doc) {
    json_object *flat = json_object_new_object();
    flatten("host", doc_get(doc, "host"), flat);
    DOC_SHARE(flat, doc, "command", "freq_hz", "reach", "delay_ns", "warmup");
    return flat;
}

static void list_runs(const struct store *store, const struct request *request, struct history_scope scope,
                      struct answer *answer, struct history *history) {
    g_autoptr(GArray) ids = run_list(store);
    GArray *runs = g_array_new(FALSE, FALSE, sizeof(struct history_run));
    for (unsigned i = ids->len; i-- > 0 && (!scope.count_max || runs->len < scope.count_max);) {
        uint32_t id = g_array_index(ids, uint32_t, i);
        g_autoptr(run) run = NULL;
        int r = id > scope.last_id || id == scope.skipped_id ? -ENOENT : run_read(store, id, &run);
        if (r < 0 && r != -ENOENT) {
            answer_note(answer, "the file of run %u is damaged", id);
            history->damaged_id = MAX(history->damaged_id, id);
        }
        if (r < 0 || !doc_is(run->doc, "name", scope.name) || !runs_filter_admits(request, run))
            continue;
        struct history_run entry = {id,
                                    run->start_ns + run->wall_offset_ns,
                                    MAX(run->end_ns, run->start_ns) + run->wall_offset_ns,
                                    json_object_get(doc_get(run->doc, "tags")) ?: json_object_new_object(),
                                    conditions_of_run(run->doc),
                                    why_unusable(run)};
        g_array_prepend_val(runs, entry);
    }
    history->count = runs->len;
    history->runs = (void *)g_array_free(runs, FALSE);
}

/* A wait for the program's own CPU quota is its own cost. */
static bool is_disturbed(const struct iteration_facts *facts) {
    return facts->disturbed && facts->noise_share - facts->throttled_share > VERDICT_MAX_NOISE;
}

/* The typical value of the iterations that were not disturbed. The times of functions are averaged in full, so that
 * they add up. */
static double value_of(const struct measurements *run, const struct metric *metric) {
    g_autofree double *values = g_new(double, run->count + 1);
    for (unsigned i = 0; i < run->count; i++)
        values[i] = is_disturbed(&run->iterations[i]) ? (double)NAN : metric->values[i];
    double value = (metric->kind == METRIC_FUNCTION ? sample_mean_of_all : sample_mean_of)(values, run->count, 0).mean;
    return fabs(value) < VALUE_MAX ? value : (double)NAN;
}

static char *key_of(const struct metric *metric) {
    return g_strdup_printf("%d %s\n%s\n%s", metric->kind, metric->unit,
                           metric->benchmark ? metric->benchmark->name : "",
                           metric->kind == METRIC_SCORE ? metric->full_name ?: metric->name : metric->name);
}

static struct series *find_series(const struct history_loader *loader, const struct metric *metric) {
    g_autofree char *key = key_of(metric);
    return g_hash_table_lookup(loader->by_key, key);
}

static struct series *add_series(const struct history_loader *loader, const struct metric *metric) {
    struct series *series = series_new(metric, loader->history->count);
    g_ptr_array_add(metric->kind == METRIC_FUNCTION ? loader->history->functions : loader->history->metrics, series);
    g_hash_table_insert(loader->by_key, key_of(metric), series);
    return series;
}

/* A score with a new name continues the series of the score that `compare` would match it with. */
static void follow_renamed_scores(const struct history_loader *loader, const struct measurements *run) {
    g_autoptr(GHashTable) pairs = NULL;
    for (unsigned i = 0; loader->previous && i < run->metrics->len; i++) {
        const struct metric *metric = run->metrics->pdata[i];
        if (metric->kind != METRIC_SCORE || find_series(loader, metric))
            continue;
        pairs = pairs ?: metric_pairs_find(loader->previous, run);
        const struct metric *earlier = g_hash_table_lookup(pairs, metric);
        struct series *series = earlier ? find_series(loader, earlier) : NULL;
        if (!series)
            continue;
        g_autofree char *old_key = key_of(earlier);
        g_hash_table_remove(loader->by_key, old_key);
        g_hash_table_insert(loader->by_key, key_of(metric), series);
        g_free(series->name);
        series->name = g_strdup(metric->name);
    }
}

static void add_metrics(const struct history_loader *loader, const struct measurements *run, unsigned index) {
    follow_renamed_scores(loader, run);
    for (unsigned i = 0; i < run->metrics->len; i++) {
        const struct metric *metric = run->metrics->pdata[i];
        double value = metric->kind < METRIC_GATED_COUNT ? value_of(run, metric) : (double)NAN;
        if (isnan(value))
            continue;
        struct series *series = find_series(loader, metric) ?: add_series(loader, metric);
        unsigned known = measurements_count_known(run, metric);
        series->values[index] = value;
        series->work_min = fmin(series->work_min, metric->work / known);
        series->work_max = fmax(series->work_max, metric->work / known);
        loader->history->runs[index].lacks_results |= metric->worse && known < run->count;
    }
}

/* A harness runs slower code fewer times, so every run's functions are taken for the same number of operations. */
static double fixed_ops_of(const struct history_loader *loader, const struct metric *metric) {
    return metric->benchmark ? doc_double(loader->fixed_ops, metric->benchmark->name) : 1;
}

static void add_benchmarks(const struct history_loader *loader, const struct measurements *run,
                           struct history_run *entry) {
    entry->benchmarks = run->has_benchmarks ? json_object_new_object() : NULL;
    for (unsigned i = 0; i < run->benchmarks->len; i++) {
        const struct measured_benchmark *benchmark = run->benchmarks->pdata[i];
        double ops = 0;
        for (unsigned j = 0; j < run->count; j++)
            ops += is_disturbed(&run->iterations[j]) ? 0 : benchmark->ops[j];
        if (ops <= 0)
            continue;
        doc_set_bool(entry->benchmarks, benchmark->name, true);
        if (!doc_get(loader->fixed_ops, benchmark->name))
            doc_set_double(loader->fixed_ops, benchmark->name, measurements_mean_ops(run, benchmark));
    }
}

static void add_functions(const struct history_loader *loader, const struct measurements *run, unsigned index) {
    struct history_run *entry = &loader->history->runs[index];
    g_autofree double *times_ns = g_new(double, run->metrics->len + 1);
    double total_ns = 0;
    add_benchmarks(loader, run, entry);
    for (unsigned i = 0; i < run->metrics->len; i++) {
        const struct metric *metric = run->metrics->pdata[i];
        times_ns[i] =
            metric->kind == METRIC_FUNCTION ? fmax(value_of(run, metric), 0) * fixed_ops_of(loader, metric) : 0;
        total_ns += times_ns[i];
    }
    entry->has_functions = run->is_complete[METRIC_FUNCTION] && total_ns > 0;
    for (unsigned i = 0; entry->has_functions && i < run->metrics->len; i++) {
        const struct metric *metric = run->metrics->pdata[i];
        struct series *series = times_ns[i] > 0 ? find_series(loader, metric) : NULL;
        if (!series && times_ns[i] < FOLLOWED_SHARE * total_ns / MAX(run->benchmarks->len, 1))
            continue;
        series = series ?: add_series(loader, metric);
        series->values[index] = fmax(series->values[index], 0) + times_ns[i];
        double scale =
            metric->benchmark ? fixed_ops_of(loader, metric) / measurements_mean_ops(run, metric->benchmark) : 1;
        series->resolution = fmax(series->resolution, scale * metric->resolution / entry->iterations);
    }
}

static void add_run(struct history_loader *loader, const struct request *request, bool with_functions, unsigned index,
                    struct answer *answer) {
    struct history_run *entry = &loader->history->runs[index];
    struct request query = *request;
    query.selection.run = request_of_run(NULL, entry->id).selection.run;
    query.selection.since_ns = INT64_MIN;
    query.selection.until_ns = INT64_MAX;
    query.prefers_summary = true;
    g_autoptr(measurements) run = NULL;
    g_autoptr(GError) error = NULL;
    if (measurements_read(&query, !with_functions, &run, &error) != 0) {
        entry->left_out = "unreadable";
        if (index + 1 == loader->history->count)
            answer_note(answer, "%s", error->message);
        return;
    }
    for (unsigned i = 0; i < run->count; i++)
        entry->iterations += !is_disturbed(&run->iterations[i]);
    if (entry->iterations == 0) {
        entry->left_out = "disturbed";
        return;
    }
    entry->lacks_results = run->has_stale_results || run->lacks_marks;
    add_metrics(loader, run, index);
    add_functions(loader, run, index);
    measurements_free(loader->previous);
    loader->previous = g_steal_pointer(&run);
}

/* A function took no time in a run that has samples of others only. */
static void fill_absent_functions(const struct history *history) {
    for (unsigned i = 0; i < history->functions->len; i++) {
        struct series *series = history->functions->pdata[i];
        for (unsigned j = 0; j < history->count; j++) {
            const struct history_run *run = &history->runs[j];
            bool is_alike = series->benchmark ? doc_bool(run->benchmarks, series->benchmark) : !run->benchmarks;
            if (run->has_functions && is_alike && isnan(series->values[j]))
                series->values[j] = 0;
        }
    }
}

int history_read(const struct request *request, struct history_scope scope, struct answer *answer,
                 struct history **ret_history, GError **error) {
    g_autoptr(store) store = NULL;
    int r = store_open(request->store, &store, error);
    if (r != 0)
        return r;
    struct history *history = g_new0(struct history, 1);
    history->metrics = g_ptr_array_new_with_free_func((GDestroyNotify)series_free);
    history->functions = g_ptr_array_new_with_free_func((GDestroyNotify)series_free);
    list_runs(store, request, scope, answer, history);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(json_object) fixed_ops = json_object_new_object();
    struct history_loader loader = {history, by_key, fixed_ops};
    progress_expect(answer->progress, history->count);
    for (unsigned i = 0; i < history->count; i++) {
        if (!history->runs[i].left_out)
            add_run(&loader, request, scope.with_functions, i, answer);
        progress_advance(answer->progress, 1);
    }
    measurements_free(loader.previous);
    fill_absent_functions(history);
    *ret_history = history;
    return 0;
}
