/* The JSON of Google Benchmark, hyperfine and pytest-benchmark, and which harness a document is from. */
#include <math.h>

#include "base/error.h"
#include "base/order.h"
#include "harness/score_builder.h"

static const char *const rates[][2] = {{"items_per_second", "items/s"}, {"bytes_per_second", "B/s"}};

/* Declares a benchmark that reports only aggregates, so that it is not mistaken for a missing one. */
static void read_google_aggregate(struct score_builder *builder, const char *name, json_object *row) {
    if (!doc_string(row, "run_name") || !doc_is(row, "aggregate_name", "mean"))
        return;
    score_builder_declare(builder, name, "ns");
    for (size_t i = 0; i < G_N_ELEMENTS(rates); i++)
        if (doc_get(row, rates[i][0]))
            score_builder_declare(builder, name, rates[i][1]);
}

static int read_google_row(struct score_builder *builder, const char *name, json_object *row, GError **error) {
    if (doc_bool(row, "error_occurred") || doc_bool(row, "skipped")) {
        score_builder_add_failure(builder, name);
        return 0;
    }
    if (!g_strv_contains((const char *const[]){"ns", "us", "ms", "s", NULL}, doc_string(row, "time_unit") ?: ""))
        return error_set(error, EBADMSG, "'%s' has no time_unit of ns, us, ms or s", name);
    builder->work = doc_double(row, "iterations");
    int r = score_builder_add_json(builder, name, doc_string(row, "time_unit"), doc_get(row, "real_time"), "real_time",
                                   error);
    for (size_t i = 0; r == 0 && i < G_N_ELEMENTS(rates); i++)
        if (doc_get(row, rates[i][0]))
            r = score_builder_add_json(builder, name, rates[i][1], doc_get(row, rates[i][0]), rates[i][0], error);
    return r;
}

/* Where the benchmark was registered. Its repetitions may be interleaved with those of others at random. */
static uint64_t google_position(json_object *row) {
    return (uint64_t)doc_int(row, "family_index") << 32 | (uint32_t)doc_int(row, "per_family_instance_index");
}

static int compare_google_positions(const void *left, const void *right, void *rows) {
    uint64_t a = google_position(doc_at(rows, *(const size_t *)left));
    uint64_t b = google_position(doc_at(rows, *(const size_t *)right));
    return ORDER_OF(a, b);
}

/* The iterations are those of all threads. Since version 1.9.0 the real time is also the sum over the threads. */
static void add_google_timing(struct score_builder *builder, const char *name, json_object *row, size_t position,
                              const char *version) {
    bool sums_threads = version && strverscmp(version + (*version == 'v'), "1.9.0") >= 0;
    bool is_timed = !doc_bool(row, "error_occurred") && !doc_bool(row, "skipped");
    double ops = doc_double(row, "iterations"), threads = sums_threads ? (double)MAX(doc_int(row, "threads"), 1) : 1;
    double op_ns = strstr(name, "/manual_time")
                       ? 0
                       : doc_double(row, "real_time") * score_unit_in_ns(doc_string(row, "time_unit") ?: "");
    if (is_timed)
        timings_add(builder->timings, (struct timing){name, row, position, ops, ops * op_ns / threads});
}

static int read_google(struct score_builder *builder, json_object *document, GError **error) {
    builder->harness = "google";
    json_object *rows = doc_get(document, "benchmarks");
    const char *version = doc_string(doc_get(document, "context"), "library_version");
    size_t aggregates = 0;
    int r = 0;
    g_autoptr(GArray) sorted = g_array_new(FALSE, FALSE, sizeof(size_t));
    for (size_t i = 0; i < doc_length(rows); i++)
        g_array_append_val(sorted, i);
    g_array_sort_with_data(sorted, compare_google_positions, rows);
    for (unsigned i = 0; r == 0 && i < sorted->len; i++) {
        size_t index = g_array_index(sorted, size_t, i);
        json_object *row = doc_at(rows, index);
        const char *given = doc_string(row, "run_name") ?: doc_string(row, "name");
        if (!given)
            return error_set(error, EBADMSG, "one of its benchmarks has no name");
        g_autofree char *name = score_builder_name(builder, given, google_position(row));
        aggregates += doc_is(row, "run_type", "aggregate");
        if (doc_is(row, "run_type", "aggregate")) {
            read_google_aggregate(builder, name, row);
        } else {
            r = read_google_row(builder, name, row, error);
            add_google_timing(builder, name, row, builder->google_rows + index, version);
        }
    }
    builder->google_rows += doc_length(rows);
    if (aggregates && aggregates == doc_length(rows))
        return error_set(error, EBADMSG, "it has only aggregates; leave out --benchmark_report_aggregates_only");
    return r;
}

/* Appends the parameters that the command does not show, because it was given a name or only --prepare uses them. */
static char *name_hyperfine_result(struct score_builder *builder, json_object *row) {
    const char *command = doc_string(row, "command");
    g_autoptr(json_object) hidden = json_object_new_object();
    if (json_object_is_type(doc_get(row, "parameters"), json_type_object)) {
        json_object_object_foreach (doc_get(row, "parameters"), key, value)
            if (score_builder_charge(builder, strlen(command)) && !strstr(command, json_object_get_string(value) ?: ""))
                doc_set(hidden, key, json_object_get(value));
    }
    return score_name_with_parameters(command, hidden);
}

/* The command, a tab, and all parameters, since a command may contain a parameter's value by chance. NULL if there are
 * no parameters. */
static char *full_hyperfine_name(struct score_builder *builder, json_object *row, size_t position) {
    g_autofree char *parameters = score_name_with_parameters("", doc_get(row, "parameters"));
    g_autofree char *whole = g_strconcat(doc_string(row, "command"), "\t", parameters, NULL);
    return *parameters ? score_builder_name(builder, whole, position) : NULL;
}

static int read_hyperfine(struct score_builder *builder, json_object *rows, GError **error) {
    builder->harness = "hyperfine";
    builder->work = 1;
    int r = 0;
    for (size_t i = 0; r == 0 && i < doc_length(rows); i++) {
        json_object *row = doc_at(rows, i), *times = doc_get(row, "times");
        if (!doc_string(row, "command") || !doc_length(times))
            return error_set(error, EBADMSG, "its result %zu has no command or no times", i + 1);
        g_autofree char *given = name_hyperfine_result(builder, row), *name = score_builder_name(builder, given, i);
        g_autofree char *full_name = full_hyperfine_name(builder, row, i);
        builder->full_name = full_name;
        json_object *codes = doc_get(row, "exit_codes"); /* null for a signal */
        for (size_t j = 0; r == 0 && j < doc_length(times); j++) {
            if (j < doc_length(codes) && (!doc_at(codes, j) || json_object_get_int(doc_at(codes, j))))
                score_builder_add_failure(builder, name);
            else
                r = score_builder_add_json(builder, name, "s", doc_at(times, j), "a time", error);
        }
        builder->full_name = NULL;
    }
    return r;
}

/* --benchmark-save leaves out the rounds' times, unless --benchmark-save-data is given too. */
static int read_pytest_stats(struct score_builder *builder, const char *name, json_object *stats, GError **error) {
    json_object *times = doc_get(stats, "data");
    builder->work = doc_double(stats, "iterations");
    int r = 0;
    for (size_t i = 0; r == 0 && i < doc_length(times); i++)
        r = score_builder_add_json(builder, name, "s", doc_at(times, i), "a time", error);
    if (doc_length(times))
        return r;
    double mean = 0, rounds = doc_double(stats, "rounds");
    r = score_number_of(doc_get(stats, "mean"), name, "its mean", &mean, error);
    if (r == 0)
        score_builder_add_estimate(builder, name, "s", mean,
                                   rounds > 1 ? doc_double(stats, "stddev") / sqrt(rounds) : (double)NAN);
    return r;
}

static int read_pytest(struct score_builder *builder, json_object *rows, GError **error) {
    builder->harness = "pytest";
    int r = 0;
    for (size_t i = 0; r == 0 && i < doc_length(rows); i++) {
        const char *given = doc_string(doc_at(rows, i), "fullname") ?: doc_string(doc_at(rows, i), "name");
        if (!given)
            return error_set(error, EBADMSG, "its benchmark %zu has no name", i + 1);
        g_autofree char *name = score_builder_name(builder, given, i);
        r = read_pytest_stats(builder, name, doc_get(doc_at(rows, i), "stats"), error);
    }
    return r;
}

int score_builder_read_json(struct score_builder *builder, json_object *document, GError **error) {
    score_builder_begin_document(builder);
    if (json_object_is_type(document, json_type_array))
        return score_builder_read_jmh(builder, document, error);
    if (doc_string(document, "reason"))
        return score_builder_read_criterion_message(builder, document, error);
    if (doc_get(doc_at(doc_get(document, "benchmarks"), 0), "stats"))
        return read_pytest(builder, doc_get(document, "benchmarks"), error);
    if (json_object_is_type(doc_get(document, "benchmarks"), json_type_array))
        return read_google(builder, document, error);
    if (json_object_is_type(doc_get(document, "results"), json_type_array))
        return read_hyperfine(builder, doc_get(document, "results"), error);
    return error_set(error, EBADMSG, "it is JSON, but has neither a list 'benchmarks' nor hyperfine's 'results'%s",
                     doc_get(document, "Action") ? "; run 'go test' without -json"
                     : doc_get(document, "iters") || doc_get(document, "median_abs_dev")
                         ? "; for criterion, name the folder that it is in"
                         : "");
}
