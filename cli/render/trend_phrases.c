#include "cli/render/trend_phrases.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/units.h"
#include "cli/render/text_output.h"

enum {
    COMMIT_DIGITS = 12,
    FUNCTIONS_SHOWN = 3,
    OTHER_CHANGES_SHOWN = 10
};

char *phrase_amount(double value, const char *unit) {
    if (g_strcmp0(unit, "ns") == 0 && value >= NS_PER_US && value < 9e18)
        return format_duration(llround(value));
    return g_strdup_printf(fabs(value) >= 1e4 && fabs(value) < 1e15 ? "%.0f%s%s" : "%.4g%s%s", value,
                           unit && *unit ? " " : "", unit ?: "");
}

char *phrase_metric(json_object *entry) {
    bool has_unit = doc_is(entry, "kind", "score") && !doc_is(entry, "unit", "ns");
    return g_strconcat(doc_is(entry, "kind", "function") ? "function " : "", doc_string(entry, "metric") ?: "",
                       has_unit ? " in " : NULL, doc_string(entry, "unit"), NULL);
}

/* `entry` says which way is better, and `change` has the slowdown. */
static char *phrase_change(json_object *entry, json_object *change) {
    const char *sense = doc_is(entry, "better", "higher") ? " slower" : "";
    if (!doc_get(change, "change"))
        return g_strdup("changed from 0");
    if (!doc_get(change, "low") || !doc_get(change, "high"))
        return g_strdup_printf("%+.1f%%%s", 100 * doc_double(change, "change"), sense);
    return g_strdup_printf("%+.1f%%%s (%+.1f%% to %+.1f%%)", 100 * doc_double(change, "change"), sense,
                           100 * doc_double(change, "low"), 100 * doc_double(change, "high"));
}

static char *phrase_from_to(json_object *entry, const char *from_key, const char *to_key, const char *unit) {
    g_autofree char *from = phrase_amount(doc_double(entry, from_key), unit);
    g_autofree char *to = phrase_amount(doc_double(entry, to_key), unit);
    return g_strdup_printf("from %s to %s", from, to);
}

char *phrase_headline(const struct answer *answer) {
    const char *name = doc_string(answer->doc, "name") ?: "";
    int64_t used = doc_int(answer->doc, "used");
    size_t steps = (size_t)doc_int(answer->doc, "steps");
    if (!doc_bool(answer->doc, "has_enough_runs"))
        return g_strdup_printf("%s: too few usable runs (%" PRId64 ") to find a step", name, used);
    return steps ? g_strdup_printf("%s: %zu %s in %" PRId64 " runs", name, steps, steps == 1 ? "step" : "steps", used)
                 : g_strdup_printf("%s: no step found in %" PRId64 " runs", name, used);
}

static char *phrase_place(json_object *row) {
    const char *commit = doc_string(row, "commit");
    g_autofree char *start = text_value(doc_get(row, "start"), COLUMN_TIME);
    GString *place = g_string_new(NULL);
    g_string_printf(place, "at run %" PRId64 ", %s", doc_int(row, "run"), start);
    if (commit) {
        bool is_hash = !commit[strspn(commit, "0123456789abcdef")];
        g_string_append_printf(place, ", commit %.*s", is_hash ? COMMIT_DIGITS : INT_MAX, commit);
    }
    if (commit && doc_is(row, "previous_commit", commit))
        g_string_append(place, ", as in the run before");
    return g_string_free(place, FALSE);
}

static void add_functions(json_object *row, GPtrArray *lines) {
    json_object *functions = doc_get(row, "functions");
    for (size_t i = 0; i < doc_length(functions); i++) {
        json_object *function = doc_at(functions, i);
        const char *name = doc_string(function, "function") ?: "";
        bool is_named = doc_is(row, "function", name);
        g_autofree char *times = phrase_from_to(function, "before_ns", "after_ns", "ns");
        if (is_named || i < FUNCTIONS_SHOWN)
            g_ptr_array_add(lines,
                            g_strdup_printf("%s %s %s%s", name, doc_int(function, "delta_ns") > 0 ? "grew" : "shrank",
                                            times, is_named ? ", which is most of the step" : ""));
    }
}

static void add_differences(json_object *differences, GPtrArray *lines) {
    for (size_t i = 0; i < doc_length(differences); i++) {
        json_object *difference = doc_at(differences, i);
        const char *what = doc_string(difference, "what") ?: "";
        g_autofree char *before = text_value(doc_get(difference, "before"), COLUMN_TEXT);
        g_autofree char *after = text_value(doc_get(difference, "after"), COLUMN_TEXT);
        g_ptr_array_add(lines, g_strdup_printf("%s changed too, at run %" PRId64 ": %s was %s, and became %s",
                                               g_str_has_prefix(what, "host.") ? "the host" : "the setup",
                                               doc_int(difference, "run"), what, before, after));
    }
}

GPtrArray *phrase_step(json_object *row) {
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *metric = phrase_metric(row), *change = phrase_change(row, row);
    g_autofree char *amounts = phrase_from_to(row, "before", "after", doc_string(row, "unit"));
    g_ptr_array_add(lines, g_strdup_printf("%s %s, %s", metric, change, amounts));
    g_ptr_array_add(lines, phrase_place(row));
    if (doc_int(row, "earliest_run") != doc_int(row, "latest_run"))
        g_ptr_array_add(lines, g_strdup_printf("it may have begun at any run from %" PRId64 " to %" PRId64,
                                               doc_int(row, "earliest_run"), doc_int(row, "latest_run")));
    if (doc_bool(row, "may_be_drift"))
        g_ptr_array_add(lines, g_strdup("a gradual change fits these runs about as well"));
    add_functions(row, lines);
    add_differences(doc_get(row, "differences"), lines);
    return lines;
}

static GPtrArray *cut_short(GPtrArray *lines) {
    unsigned count = lines->len;
    if (count > OTHER_CHANGES_SHOWN + 1) {
        g_ptr_array_set_size(lines, OTHER_CHANGES_SHOWN);
        g_ptr_array_add(lines, g_strdup_printf("and %u more; --json has all", count - OTHER_CHANGES_SHOWN));
    }
    return lines;
}

GPtrArray *phrase_other_changes(const struct answer *answer) {
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    json_object *all = doc_get(answer->doc, "series");
    for (size_t i = 0; i < doc_length(all); i++) {
        json_object *series = doc_at(all, i), *drift = doc_get(series, "drift"), *pending = doc_get(series, "pending");
        g_autofree char *metric = phrase_metric(series);
        g_autofree char *drifted = phrase_change(series, drift), *moved = phrase_change(series, pending);
        if (drift)
            g_ptr_array_add(lines, g_strdup_printf("%s drifted over these runs: %s", metric, drifted));
        if (pending && !doc_is(series, "kind", "function"))
            g_ptr_array_add(lines,
                            g_strdup_printf("%s %s since run %" PRId64 "; more runs will tell a step from a spike",
                                            metric, moved, doc_int(pending, "run")));
    }
    return cut_short(lines);
}

GPtrArray *phrase_gate(const struct answer *answer) {
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    json_object *doc = answer->doc, *newest = doc_get(doc, "newest"), *runs = doc_get(doc, "runs");
    if (!doc_get(doc, "gate") || !doc_length(runs))
        return lines;
    g_ptr_array_add(lines, g_strdup_printf("Run %" PRId64 " %s the gate of %g%%.",
                                           doc_int(doc_at(runs, doc_length(runs) - 1), "id"),
                                           doc_is(doc, "gate", "passed")   ? "passes"
                                           : doc_is(doc, "gate", "failed") ? "fails"
                                                                           : "cannot be judged by",
                                           100 * doc_double(doc, "threshold")));
    for (size_t i = 0; i < doc_length(newest); i++) {
        json_object *entry = doc_at(newest, i);
        if (!doc_get(entry, "expected") || (i > 0 && doc_is(entry, "gate", "passed")))
            continue;
        g_autofree char *metric = phrase_metric(entry), *change = phrase_change(entry, entry);
        g_autofree char *amounts = phrase_from_to(entry, "expected", "value", doc_string(entry, "unit"));
        g_ptr_array_add(lines, g_strdup_printf("%s %s, %s", metric, change, amounts));
    }
    return cut_short(lines);
}
