/* JMH's result formats: json, csv and scsv. A benchmark has the same name in each. */
#include <math.h>

#include "base/error.h"
#include "harness/csv.h"
#include "harness/score_builder.h"

#define PARAMETER_PREFIX "Param: "

/* JMH's error is half of a 99.9% interval. With few samples that spans more standard errors than this, so the derived
 * standard error is never too small. */
#define ERROR_IN_STANDARD_ERRORS 3.291

/* `label` names a secondary metric, or is NULL. Before JMH 1.37, profilers' labels start with a middle dot. */
static char *name_of(json_object *row, const char *label) {
    g_autofree char *method = g_strconcat(doc_string(row, "benchmark"), label ? ":" : NULL,
                                          label && g_str_has_prefix(label, "·") ? label + strlen("·") : label, NULL);
    g_autofree char *with_parameters = score_name_with_parameters(method, doc_get(row, "params"));
    GString *name = g_string_new(with_parameters);
    if (doc_int(row, "threads") > 1)
        g_string_append_printf(name, " threads=%s", json_object_get_string(doc_get(row, "threads")));
    if (doc_string(row, "mode"))
        g_string_append_printf(name, " (%s)", doc_string(row, "mode"));
    return g_string_free(name, FALSE);
}

/* The iterations of a fork share its JIT's choices, so only their mean is an independent value. In the mode "sample",
 * an iteration is a list of values, each with its count. */
static int read_fork(struct score_builder *builder, const char *name, const char *unit, json_object *fork,
                     GError **error) {
    double sum = 0, count = 0;
    for (size_t i = 0; i < doc_length(fork); i++) {
        json_object *iteration = doc_at(fork, i);
        bool is_histogram = json_object_is_type(iteration, json_type_array);
        for (size_t j = 0; j < (is_histogram ? doc_length(iteration) : 1); j++) {
            double value = 0, weight = 1;
            int r = score_number_of(is_histogram ? doc_at(doc_at(iteration, j), 0) : iteration, name, "a score", &value,
                                    error);
            if (r == 0 && is_histogram)
                r = score_number_of(doc_at(doc_at(iteration, j), 1), name, "a count", &weight, error);
            if (r != 0)
                return r;
            sum += isnan(value) ? 0 : value * weight;
            count += isnan(value) ? 0 : weight;
        }
    }
    score_builder_add(builder, name, unit, sum / count);
    return 0;
}

static json_object *forks_of(json_object *metric) {
    return doc_get(metric, doc_length(doc_get(metric, "rawData")) ? "rawData" : "rawDataHistogram");
}

static int read_metric(struct score_builder *builder, json_object *row, size_t position, const char *label,
                       json_object *metric, GError **error) {
    json_object *forks = forks_of(metric);
    const char *unit = doc_string(metric, "scoreUnit");
    g_autofree char *given = name_of(row, label), *name = score_builder_name(builder, given, position);
    builder->is_secondary = label;
    if (!label)
        timings_add(builder->timings, (struct timing){name, row, position});
    int r =
        doc_length(forks) ? 0 : score_builder_add_json(builder, name, unit, doc_get(metric, "score"), "a score", error);
    for (size_t i = 0; r == 0 && i < doc_length(forks); i++)
        r = read_fork(builder, name, unit, doc_at(forks, i), error);
    builder->is_secondary = false;
    return r;
}

static int read_row(struct score_builder *builder, json_object *row, size_t position, GError **error) {
    json_object *primary = doc_get(row, "primaryMetric"), *secondary = doc_get(row, "secondaryMetrics");
    if (!doc_string(row, "benchmark") || !doc_string(primary, "scoreUnit") || !doc_length(forks_of(primary)))
        return error_set(error, EBADMSG,
                         "it is a list, as JMH writes, but item %zu lacks its benchmark, or a primaryMetric with "
                         "scoreUnit and rawData",
                         position + 1);
    int r = read_metric(builder, row, position, NULL, primary, error);
    if (json_object_is_type(secondary, json_type_object)) {
        json_object_object_foreach (secondary, label, metric)
            if (r == 0 && doc_string(metric, "scoreUnit") && score_builder_charge(builder, 0))
                r = read_metric(builder, row, position, label, metric, error);
    }
    return r;
}

int score_builder_read_jmh(struct score_builder *builder, json_object *rows, GError **error) {
    builder->harness = "jmh";
    builder->work = 0;
    int r = 0;
    for (size_t i = 0; r == 0 && i < doc_length(rows); i++)
        r = read_row(builder, doc_at(rows, i), i, error);
    return r;
}

/* A map of a row's fields by their titles, and of its parameters under "params". JMH leaves a parameter empty for the
 * benchmarks that do not have it. */
static json_object *label_fields(struct score_builder *builder, GStrv titles, GStrv fields) {
    json_object *row = json_object_new_object(), *parameters = json_object_new_object();
    for (; *titles && *fields && score_builder_charge(builder, strlen(*titles)); titles++, fields++) {
        g_autofree char *key = g_ascii_strdown(*titles, -1);
        if (!g_str_has_prefix(*titles, PARAMETER_PREFIX))
            doc_set_string(row, g_str_has_prefix(key, "score error") ? "error" : key, *fields);
        else if (**fields)
            doc_set_string(parameters, *titles + strlen(PARAMETER_PREFIX), *fields);
    }
    doc_set(row, "params", parameters);
    doc_set_int(row, "threads", json_object_get_int64(doc_get(row, "threads")));
    return row;
}

/* JMH writes numbers in the locale of its JVM, but never groups their digits. */
static bool take_decimal(const char *text, double *ret_number) {
    g_autofree char *plain = g_strdelimit(g_strdup(text), ",", '.');
    char *end = NULL;
    *ret_number = g_ascii_strtod(plain, &end);
    return *plain && !*end;
}

static int read_csv_row(struct score_builder *builder, json_object *row, size_t number, GError **error) {
    double score = 0, margin = 0;
    if (!doc_string(row, "benchmark") || !doc_string(row, "score") || !doc_string(row, "unit"))
        return error_set(error, EBADMSG, "its row %zu lacks the Benchmark, the Score or the Unit", number);
    if (!take_decimal(doc_string(row, "score"), &score))
        return error_set(error, EBADMSG, "its row %zu has '%.40s' where a score belongs", number,
                         doc_string(row, "score"));
    if (!take_decimal(doc_string(row, "error") ?: "", &margin))
        margin = NAN;
    g_auto(GStrv) parts = g_strsplit(doc_string(row, "benchmark"), ":", 2);
    const char *label = parts[0] ? parts[1] : NULL;
    doc_set_string(row, "benchmark", parts[0] ?: "");
    g_autofree char *given = name_of(row, label), *name = score_builder_name(builder, given, number);
    builder->is_secondary = label;
    score_builder_add_estimate(builder, name, doc_string(row, "unit"), score, margin / ERROR_IN_STANDARD_ERRORS);
    return 0;
}

int score_builder_read_jmh_csv(struct score_builder *builder, const char *text, GError **error) {
    builder->harness = "jmh-csv";
    char separator = text[strcspn(text, ",;\t")];
    g_auto(GStrv) titles = NULL;
    int r = 0;
    for (size_t number = 1; r == 0 && *(text += strspn(text, " \n")) && score_builder_charge(builder, 0); number++) {
        g_auto(GStrv) fields = NULL;
        r = csv_take_row(&text, separator, &fields, error);
        if (r != 0)
            return error_prefix(error, r, "its row %zu ", number);
        if (!titles || g_str_equal(fields[0], "Benchmark")) {
            score_builder_begin_document(builder);
            g_strfreev(titles);
            titles = g_steal_pointer(&fields);
        } else if (g_strv_length(fields) != g_strv_length(titles)) {
            r = error_set(error, EBADMSG, "its row %zu has %u fields, and its header %u; is the file cut short?",
                          number, g_strv_length(fields), g_strv_length(titles));
        } else if (*fields[0]) {
            g_autoptr(json_object) row = label_fields(builder, titles, fields);
            r = read_csv_row(builder, row, number, error);
        }
    }
    return r;
}
