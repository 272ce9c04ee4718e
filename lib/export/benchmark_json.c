#include "export/benchmark_json.h"

#include <math.h>

static bool is_score(json_object *metric) {
    return g_str_equal(doc_string(metric, "kind"), "score");
}

static bool has_interval(json_object *metric) {
    return doc_get(metric, "low") && doc_get(metric, "high");
}

/* Entries are identified by name alone, so a score's name includes its unit: a benchmark may have several. */
static char *github_name(const char *run_name, json_object *metric) {
    if (!is_score(metric))
        return g_strdup_printf("%s: %s", run_name, doc_string(metric, "name"));
    return g_str_equal(doc_string(metric, "unit"), "ns")
               ? g_strdup(doc_string(metric, "name"))
               : g_strdup_printf("%s (%s)", doc_string(metric, "name"), doc_string(metric, "unit"));
}

static char *inverted_unit(const char *unit) {
    return g_str_has_suffix(unit, "/s") ? g_strdup_printf("ns/%.*s", (int)(strlen(unit) - strlen("/s")), unit)
                                        : g_strdup_printf("1/(%s)", unit);
}

json_object *benchmark_json_for_github(const char *run_name, json_object *metrics) {
    json_object *entries = json_object_new_array();
    for (size_t i = 0; i < doc_length(metrics); i++) {
        json_object *metric = doc_at(metrics, i);
        const char *unit = doc_string(metric, "unit");
        bool inverts = g_strcmp0(doc_string(metric, "better"), "higher") == 0;
        double value = doc_double(metric, "value"),
               margin = (doc_double(metric, "high") - doc_double(metric, "low")) / 2;
        double factor = inverts ? (g_str_has_suffix(unit, "/s") ? 1e9 : 1) / (value * value) : 1;
        if (!doc_string(metric, "better") || !isfinite(factor))
            continue;
        g_autofree char *name = github_name(run_name, metric),
                        *shown_unit = inverts ? inverted_unit(unit) : g_strdup(unit);
        g_autofree char *range = g_strdup_printf("± %.4g", margin * factor);
        json_object *entry = doc_append_map(entries);
        doc_set_string(entry, "name", name);
        doc_set_string(entry, "unit", shown_unit);
        doc_set_double(entry, "value", value * factor);
        if (has_interval(metric))
            doc_set_string(entry, "range", range);
    }
    return entries;
}

/* Bencher knows latency in ns and throughput in operations a second. Any other measure is named after its unit. */
static char *measure_of(json_object *metric) {
    const char *unit = doc_string(metric, "unit");
    if (g_str_equal(doc_string(metric, "kind"), "per-op"))
        return g_strdup("latency-per-operation");
    if (g_str_equal(unit, "ns") || g_str_equal(unit, "ops/s"))
        return g_strdup(g_str_equal(unit, "ns") ? "latency" : "throughput");
    g_autoptr(GString) words = g_string_new(unit);
    g_string_replace(words, "/", "-per-", 0);
    return g_strcanon(g_ascii_strdown(words->str, -1), G_CSET_a_2_z G_CSET_DIGITS, '-');
}

json_object *benchmark_json_for_bencher(const char *run_name, json_object *metrics) {
    json_object *benchmarks = json_object_new_object();
    for (size_t i = 0; i < doc_length(metrics); i++) {
        json_object *metric = doc_at(metrics, i);
        const char *name = is_score(metric) ? doc_string(metric, "name") : run_name;
        g_autofree char *measure = measure_of(metric);
        json_object *entry = doc_add_map(doc_get(benchmarks, name) ?: doc_add_map(benchmarks, name), measure);
        doc_set_double(entry, "value", doc_double(metric, "value"));
        if (!has_interval(metric))
            continue;
        doc_set_double(entry, "lower_value", doc_double(metric, "low"));
        doc_set_double(entry, "upper_value", doc_double(metric, "high"));
    }
    return benchmarks;
}

json_object *benchmark_json_for_bencher_v1(const char *run_name, json_object *metrics) {
    g_autoptr(json_object) plain = benchmark_json_for_bencher(run_name, metrics);
    json_object *benchmarks = json_object_new_object();
    json_object_object_foreach (plain, name, measures)
        doc_set(doc_append_map(doc_add_list(benchmarks, name)), "measures", json_object_get(measures));
    return benchmarks;
}
