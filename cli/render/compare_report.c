#include "cli/render/compare_report.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/units.h"
#include "cli/render/markdown.h"
#include "cli/render/text_output.h"
#include "compare/metric_delta.h"
#include "store/run.h"

enum {
    UNCHANGED_FUNCTIONS_SHOWN = 3,
    ITERATIONS_SHOWN = 6
};

struct printer {
    void (*line)(bool strong, const char *format, ...) G_GNUC_PRINTF(2, 3);
    void (*table)(const struct column *columns, json_object *rows, int indent);
    uint64_t limit; /* of functions */
};

static char *format_amount(json_object *value, const char *unit, bool with_sign) {
    double number = json_object_get_double(value), size = fabs(number);
    const char *sign = number < 0 ? "-" : with_sign ? "+" : "";
    if (!value)
        return g_strdup("?");
    if (g_str_equal(unit, "ns") && size >= NS_PER_US && size < 9e18) {
        g_autofree char *time = format_duration(llround(size));
        return g_strconcat(sign, time, NULL);
    }
    return g_strdup_printf(size >= 1e4 && size < 1e15 ? "%s%.0f%s%s" : "%s%.4g%s%s", sign, size,
                           *unit && size > 0 ? " " : "", size > 0 ? unit : "");
}

static char *format_interval(json_object *row, const char *value, const char *low, const char *high, const char *unit) {
    g_autofree char *middle = format_amount(doc_get(row, value), unit, true);
    g_autofree char *from = format_amount(doc_get(row, low), unit, true),
                    *to = format_amount(doc_get(row, high), unit, true);
    return doc_get(row, low) ? g_strdup_printf("%s (%s to %s)", middle, from, to) : g_steal_pointer(&middle);
}

/* `row` is the metric, or its mean. */
static char *format_slowdown(json_object *metric, json_object *row) {
    if (!doc_get(row, "change"))
        return doc_get(row, "delta")
                   ? format_interval(row, "delta", "delta_low", "delta_high", doc_string(metric, "unit"))
                   : g_strdup("unknown");
    const char *sense = doc_is(metric, "better", "higher") ? " slower" : "";
    if (!doc_get(row, "low") || !doc_get(row, "high"))
        return g_strdup_printf("%+.1f%%%s", 100 * doc_double(row, "change"), sense);
    return g_strdup_printf("%+.1f%%%s (%+.1f%% to %+.1f%%)", 100 * doc_double(row, "change"), sense,
                           100 * doc_double(row, "low"), 100 * doc_double(row, "high"));
}

static char *format_iterations_needed(const struct answer *answer, int64_t needed) {
    if (needed <= 0)
        return g_strdup("");
    if (needed <= ITERATIONS_NEEDED)
        return g_strdup_printf("; it takes at least %" PRId64 " iterations a side", needed);
    return g_strdup_printf(
        "; to find a change of %g%% takes %s %" PRId64 " iterations a side", 100 * doc_double(answer->doc, "threshold"),
        needed > RUN_ITERATIONS_MAX ? "a quieter host, or over" : "about", MIN(needed, RUN_ITERATIONS_MAX));
}

/* The statistic that decides the verdict: the metric itself, or its mean. */
static json_object *deciding_part(json_object *metric) {
    return doc_is(metric, "statistic", "mean") ? doc_get(metric, "mean") : metric;
}

/* A benchmark may have scores in several units. `part` is the metric, or its mean. */
static char *label_of(json_object *metric, json_object *part) {
    bool has_unit = doc_is(metric, "kind", "score") && !doc_is(metric, "unit", "ns");
    return g_strconcat(part == metric ? "" : "mean of ", doc_string(metric, "name"), has_unit ? " in " : NULL,
                       doc_string(metric, "unit"), NULL);
}

char *compare_report_finding(const struct answer *answer, json_object *metric) {
    g_autofree char *slowdown = format_slowdown(metric, deciding_part(metric));
    g_autofree char *need =
        doc_get(answer->doc, "gate") ? g_strdup("") : format_iterations_needed(answer, doc_int(metric, "needed"));
    g_autofree char *label = label_of(metric, deciding_part(metric));
    return g_strdup_printf("%s: %s %s%s", doc_string(metric, "verdict"), label, slowdown, need);
}

static char *format_function_change(json_object *row) {
    return doc_get(row, "benchmark") ? format_interval(row, "delta_per_op", "low_per_op", "high_per_op", "ns")
                                     : format_interval(row, "delta_ns", "low_ns", "high_ns", "ns");
}

char *compare_report_largest_rise(const struct answer *answer) {
    json_object *first = doc_at(answer->rows, 0);
    if (!doc_bool(first, "significant") || doc_is(answer->doc, "verdict", "improvement") ||
        doc_int(first, "delta_ns") <= 0)
        return NULL;
    g_autofree char *rise = format_function_change(first);
    if (doc_string(first, "benchmark"))
        return g_strdup_printf("The largest rise is in %s: %s an operation of %s.", doc_string(first, "function"), rise,
                               doc_string(first, "benchmark"));
    return g_strdup_printf("The largest rise is in %s: %s an iteration.", doc_string(first, "function"), rise);
}

static void print_verdict(const struct printer *printer, const struct answer *answer) {
    json_object *doc = answer->doc, *metrics = doc_get(doc, "metrics"), *deciding = NULL;
    for (size_t i = 0; i < doc_length(metrics) && !deciding; i++)
        if (g_strcmp0(doc_string(doc_at(metrics, i), "name"), doc_string(doc, "metric")) == 0 &&
            json_object_equal(doc_get(deciding_part(doc_at(metrics, i)), "change"), doc_get(doc, "change")) &&
            doc_bool(doc_at(metrics, i), "gated"))
            deciding = doc_at(metrics, i);
    const char *problem = doc_string(doc, "error") ?: doc_string(doc, "incomplete");
    bool has_no_verdict = !deciding || (problem && !doc_is(doc, "verdict", "regression"));
    g_autofree char *finding =
        has_no_verdict ? g_strconcat("inconclusive: ", problem, NULL) : compare_report_finding(answer, deciding);
    g_autofree char *largest_rise = compare_report_largest_rise(answer);
    printer->line(true, "%s", finding);
    if (doc_bool(doc, "gate_failed"))
        printer->line(false, "That fails the gate of %g%%.", 100 * doc_double(doc, "threshold"));
    else if (doc_is(doc, "gate", "passed"))
        printer->line(false, "That is within the gate of %g%%.", 100 * doc_double(doc, "threshold"));
    else if (doc_get(doc, "gate") && !has_no_verdict)
        printer->line(false, "The gate of %g%% cannot be judged: %s.", 100 * doc_double(doc, "threshold"),
                      doc_string(doc, "gate_reason"));
    if (largest_rise)
        printer->line(false, "%s", largest_rise);
}

static void print_side(const struct printer *printer, const struct answer *answer, const char *side) {
    json_object *run = doc_get(answer->doc, side), *iterations = doc_get(run, "iterations");
    const char *commit = doc_string(doc_get(run, "tags"), "commit");
    if (!doc_get(run, "id")) {
        printer->line(false, "%s: the results in %s", side, doc_string(run, "name"));
        return;
    }
    printer->line(false, "%s: run %" PRId64 " (%s)%s%.12s, %" PRId64 " of %zu iterations", side, doc_int(run, "id"),
                  doc_string(run, "name") ?: "", commit ? " of commit " : "", commit ?: "", doc_int(run, "used"),
                  doc_length(iterations));
    if (doc_string(doc_get(run, "window"), "phase"))
        printer->line(false, "  only its phase %s", doc_string(doc_get(run, "window"), "phase"));
    size_t disturbed = 0;
    for (size_t i = 0; i < doc_length(iterations); i++) {
        json_object *row = doc_at(iterations, i);
        if (!doc_is(row, "verdict", "disturbed") || ++disturbed > ITERATIONS_SHOWN)
            continue;
        g_autofree char *wall = format_duration(doc_int(row, "wall_ns"));
        printer->line(false, "  iteration %" PRId64 " is disturbed and %s: %s, of which %.1f%% noise%s%s",
                      doc_int(row, "iteration"), doc_bool(row, "left_out") ? "left out" : "kept", wall,
                      100 * doc_double(row, "noise_share"), doc_string(row, "cause") ? ", mostly " : "",
                      doc_string(row, "cause") ?: "");
    }
    if (disturbed > ITERATIONS_SHOWN)
        printer->line(false, "  and %zu more; --json lists them", disturbed - ITERATIONS_SHOWN);
}

static void take_string(json_object *row, const char *key, char *text) {
    doc_set_string(row, key, text);
    g_free(text);
}

/* `part` is the metric, or its mean. */
static void describe_row(json_object *metric, json_object *part, json_object *line) {
    const char *unit = doc_string(metric, "unit");
    bool is_gated = doc_bool(metric, "gated");
    take_string(line, "name", label_of(metric, part));
    take_string(line, "base", format_amount(doc_get(part, "base"), unit, false));
    take_string(line, "candidate", format_amount(doc_get(part, "candidate"), unit, false));
    take_string(line, "change",
                is_gated ? format_slowdown(metric, part)
                         : format_interval(part, "delta", "delta_low", "delta_high", unit));
    doc_set_string(line, "finding",
                   is_gated && part == deciding_part(metric) ? doc_string(metric, "verdict")
                   : doc_bool(part, "significant")           ? "significant"
                                                             : NULL);
}

static void print_metrics(const struct printer *printer, json_object *metrics) {
    g_autoptr(json_object) lines = json_object_new_array();
    for (size_t i = 0; i < doc_length(metrics); i++) {
        json_object *metric = doc_at(metrics, i);
        const char *name = doc_string(metric, "name");
        bool is_gated = doc_bool(metric, "gated");
        if (!is_gated && !doc_bool(metric, "significant") && !g_str_equal(name, "CPU time") &&
            !doc_is(metric, "kind", "score"))
            continue;
        describe_row(metric, metric, doc_append_map(lines));
        if (is_gated)
            describe_row(metric, doc_get(metric, "mean"), doc_append_map(lines));
    }
    putchar('\n');
    printer->table((const struct column[]){{"name", "METRIC"},
                                           {"base", "BASE", COLUMN_FIGURE},
                                           {"candidate", "CANDIDATE", COLUMN_FIGURE},
                                           {"change", "CHANGE", COLUMN_FIGURE},
                                           {"finding", "FINDING", COLUMN_REMARK},
                                           {0}},
                   lines, 0);
}

/* The functions of one benchmark, or with NULL those of a run that has none. */
static void print_functions_of(const struct printer *printer, json_object *rows, const char *benchmark) {
    g_autoptr(json_object) lines = json_object_new_array();
    for (size_t i = 0, unchanged = 0; i < MIN(doc_length(rows), printer->limit); i++) {
        json_object *row = doc_at(rows, i);
        if (g_strcmp0(doc_string(row, "benchmark"), benchmark) != 0)
            continue;
        if (!doc_bool(row, "significant") && ++unchanged > UNCHANGED_FUNCTIONS_SHOWN)
            break;
        json_object *line = doc_append_map(lines);
        doc_set_string(line, "function", doc_string(row, "function"));
        take_string(line, "base", format_amount(doc_get(row, benchmark ? "base_per_op" : "base_ns"), "ns", false));
        take_string(line, "candidate",
                    format_amount(doc_get(row, benchmark ? "candidate_per_op" : "candidate_ns"), "ns", false));
        take_string(line, "change", format_function_change(row));
        doc_set_string(line, "finding", doc_bool(row, "significant") ? "significant" : NULL);
    }
    if (!doc_length(lines))
        return;
    putchar('\n');
    if (benchmark)
        printer->line(true, "Per operation of %s:", benchmark);
    printer->table((const struct column[]){{"base", "BASE", COLUMN_FIGURE},
                                           {"candidate", "CANDIDATE", COLUMN_FIGURE},
                                           {"change", "CHANGE", COLUMN_FIGURE},
                                           {"finding", "FINDING", COLUMN_REMARK},
                                           {"function", "FUNCTION"},
                                           {0}},
                   lines, 0);
}

/* Benchmarks come in the order of their first rows. Only a few of those without a significant change are shown. */
static void print_functions(const struct printer *printer, json_object *rows) {
    g_autoptr(GHashTable) shown = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < MIN(doc_length(rows), printer->limit); i++) {
        const char *benchmark = doc_string(doc_at(rows, i), "benchmark");
        if (!doc_bool(doc_at(rows, i), "significant") && g_hash_table_size(shown) >= UNCHANGED_FUNCTIONS_SHOWN)
            break;
        if (g_hash_table_add(shown, (char *)(benchmark ?: "")))
            print_functions_of(printer, rows, benchmark);
    }
}

static void print_all(const struct printer *printer, const struct answer *answer, json_object *rows) {
    print_verdict(printer, answer);
    print_metrics(printer, doc_get(answer->doc, "metrics"));
    print_functions(printer, rows);
    putchar('\n');
    print_side(printer, answer, "base");
    print_side(printer, answer, "candidate");
    printer->line(false, "Figures are of a typical iteration, or the mean, with %g%% intervals. --json has the rest.",
                  100 * doc_double(answer->doc, "confidence"));
}

void compare_report_print(const struct answer *answer, json_object *rows) {
    print_all(&(struct printer){text_print_line, text_print_table, UINT64_MAX}, answer, rows);
}

void compare_report_markdown(const struct answer *answer, uint64_t limit) {
    print_all(&(struct printer){markdown_print_line, markdown_print_table, limit}, answer, answer->rows);
    markdown_print_quality(answer);
}
