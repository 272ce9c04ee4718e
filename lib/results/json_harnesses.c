/* The JSON of Google Benchmark, hyperfine and JMH. */
#include <math.h>

#include "base/error.h"
#include "results/score_sheet.h"

/* JMH spells what is not finite as a string. */
static int take_number(json_object *value, const char *name, const char *key, double *ret_number, GError **error) {
    bool is_number = json_object_is_type(value, json_type_double) || json_object_is_type(value, json_type_int);
    const char *text = json_object_is_type(value, json_type_string) ? json_object_get_string(value) : "";
    char *end = NULL;
    double number = is_number ? json_object_get_double(value) : g_ascii_strtod(text, &end);
    if (!is_number && (end == text || *end))
        return error_set(error, EBADMSG, "'%s' has %.40s for %s, where a number belongs", name,
                         value ? json_object_to_json_string(value) : "nothing", key);
    *ret_number = number;
    return 0;
}

static int add_number(struct score_sheet *sheet, const char *name, const char *unit, json_object *value,
                      const char *key, GError **error) {
    double number = 0;
    int r = take_number(value, name, key, &number, error);
    if (r == 0)
        score_sheet_add(sheet, name, unit, number);
    return r;
}

static const char *const rates[][2] = {{"items_per_second", "items/s"}, {"bytes_per_second", "B/s"}};

/* A benchmark that reports only aggregates must not pass for one that was not there. */
static void read_google_aggregate(struct score_sheet *sheet, json_object *row) {
    const char *name = doc_string(row, "run_name");
    if (!name || !doc_is(row, "aggregate_name", "mean"))
        return;
    score_sheet_declare(sheet, name, "ns");
    for (size_t i = 0; i < G_N_ELEMENTS(rates); i++)
        if (doc_get(row, rates[i][0]))
            score_sheet_declare(sheet, name, rates[i][1]);
}

static int read_google_row(struct score_sheet *sheet, json_object *row, GError **error) {
    const char *name = doc_string(row, "run_name") ?: doc_string(row, "name");
    if (!name)
        return error_set(error, EBADMSG, "one of its benchmarks has no name");
    if (doc_bool(row, "error_occurred") || doc_bool(row, "skipped")) {
        score_sheet_add_failure(sheet, name);
        return 0;
    }
    if (!g_strv_contains((const char *const[]){"ns", "us", "ms", "s", NULL}, doc_string(row, "time_unit") ?: ""))
        return error_set(error, EBADMSG, "'%s' has no time_unit of ns, us, ms or s", name);
    sheet->work = doc_double(row, "iterations");
    int r = add_number(sheet, name, doc_string(row, "time_unit"), doc_get(row, "real_time"), "real_time", error);
    for (size_t i = 0; r == 0 && i < G_N_ELEMENTS(rates); i++)
        if (doc_get(row, rates[i][0]))
            r = add_number(sheet, name, rates[i][1], doc_get(row, rates[i][0]), rates[i][0], error);
    return r;
}

static int read_google(struct score_sheet *sheet, json_object *rows, GError **error) {
    sheet->harness = "google";
    size_t aggregates = 0;
    int r = 0;
    for (size_t i = 0; r == 0 && i < doc_length(rows); i++) {
        bool is_aggregate = g_strcmp0(doc_string(doc_at(rows, i), "run_type"), "aggregate") == 0;
        aggregates += is_aggregate;
        if (is_aggregate)
            read_google_aggregate(sheet, doc_at(rows, i));
        else
            r = read_google_row(sheet, doc_at(rows, i), error);
    }
    if (aggregates && aggregates == doc_length(rows))
        return error_set(error, EBADMSG, "it has only aggregates; leave out --benchmark_report_aggregates_only");
    return r;
}

static int read_hyperfine(struct score_sheet *sheet, json_object *rows, GError **error) {
    sheet->harness = "hyperfine";
    sheet->work = 1;
    int r = 0;
    for (size_t i = 0; r == 0 && i < doc_length(rows); i++) {
        json_object *times = doc_get(doc_at(rows, i), "times");
        const char *name = doc_string(doc_at(rows, i), "command");
        if (!name || !doc_length(times))
            return error_set(error, EBADMSG, "its result %zu has no command or no times", i + 1);
        json_object *codes = doc_get(doc_at(rows, i), "exit_codes"); /* null for a signal */
        for (size_t j = 0; r == 0 && j < doc_length(times); j++) {
            if (j < doc_length(codes) && (!doc_at(codes, j) || json_object_get_int(doc_at(codes, j))))
                score_sheet_add_failure(sheet, name);
            else
                r = add_number(sheet, name, "s", doc_at(times, j), "a time", error);
        }
    }
    return r;
}

static int compare_strings(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static char *name_jmh_benchmark(json_object *row) {
    GString *name = g_string_new(doc_string(row, "benchmark"));
    g_autoptr(GPtrArray) parameters = g_ptr_array_new_with_free_func(g_free);
    if (json_object_is_type(doc_get(row, "params"), json_type_object)) {
        json_object_object_foreach (doc_get(row, "params"), key, value)
            g_ptr_array_add(parameters, g_strdup_printf(" %s=%s", key, json_object_get_string(value) ?: ""));
    }
    g_ptr_array_sort(parameters, compare_strings);
    for (unsigned i = 0; i < parameters->len; i++)
        g_string_append(name, parameters->pdata[i]);
    if (doc_int(row, "threads") > 1)
        g_string_append_printf(name, " threads=%s", json_object_get_string(doc_get(row, "threads")));
    if (doc_string(row, "mode"))
        g_string_append_printf(name, " (%s)", doc_string(row, "mode"));
    return g_string_free(name, FALSE);
}

/* The iterations of a fork share its JIT's choices, so only their mean is an independent value. In the mode "sample",
 * an iteration is a list of values, each with its count. */
static int read_jmh_fork(struct score_sheet *sheet, const char *name, const char *unit, json_object *fork,
                         GError **error) {
    double sum = 0, count = 0;
    for (size_t i = 0; i < doc_length(fork); i++) {
        json_object *iteration = doc_at(fork, i);
        bool is_histogram = json_object_is_type(iteration, json_type_array);
        for (size_t j = 0; j < (is_histogram ? doc_length(iteration) : 1); j++) {
            double value = 0, weight = 1;
            int r =
                take_number(is_histogram ? doc_at(doc_at(iteration, j), 0) : iteration, name, "a score", &value, error);
            if (r == 0 && is_histogram)
                r = take_number(doc_at(doc_at(iteration, j), 1), name, "a count", &weight, error);
            if (r != 0)
                return r;
            sum += isnan(value) ? 0 : value * weight;
            count += isnan(value) ? 0 : weight;
        }
    }
    score_sheet_add(sheet, name, unit, sum / count);
    return 0;
}

static int read_jmh(struct score_sheet *sheet, json_object *rows, GError **error) {
    sheet->harness = "jmh";
    sheet->work = 0;
    int r = 0;
    for (size_t i = 0; r == 0 && i < doc_length(rows); i++) {
        json_object *row = doc_at(rows, i), *metric = doc_get(row, "primaryMetric");
        json_object *forks = doc_get(metric, doc_length(doc_get(metric, "rawData")) ? "rawData" : "rawDataHistogram");
        if (!doc_string(row, "benchmark") || !doc_string(metric, "scoreUnit") || !doc_length(forks))
            return error_set(error, EBADMSG,
                             "it is a list, as JMH writes, but item %zu lacks its benchmark, or a "
                             "primaryMetric with scoreUnit and rawData",
                             i + 1);
        g_autofree char *name = name_jmh_benchmark(row);
        for (size_t j = 0; r == 0 && j < doc_length(forks); j++)
            r = read_jmh_fork(sheet, name, doc_string(metric, "scoreUnit"), doc_at(forks, j), error);
    }
    return r;
}

int score_sheet_read_json(struct score_sheet *sheet, json_object *document, GError **error) {
    if (json_object_is_type(document, json_type_array))
        return read_jmh(sheet, document, error);
    if (json_object_is_type(doc_get(document, "benchmarks"), json_type_array))
        return read_google(sheet, doc_get(document, "benchmarks"), error);
    if (json_object_is_type(doc_get(document, "results"), json_type_array))
        return read_hyperfine(sheet, doc_get(document, "results"), error);
    return error_set(error, EBADMSG,
                     "it is JSON, but has neither Google Benchmark's list 'benchmarks' nor hyperfine's "
                     "'results'%s",
                     doc_get(document, "Action") ? "; run 'go test' without -json" : "");
}
