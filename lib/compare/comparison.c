#include "compare/comparison.h"

#include <math.h>

#include "base/error.h"
#include "base/units.h"
#include "compare/change.h"
#include "compare/sides.h"

#define DEFAULT_THRESHOLD 0.05

/* Each function that is tested widens the intervals of all, so those that cannot matter are not. */
#define TESTED_SHARE 0.001
enum {
    TESTED_SAMPLES = 8
};

/* The risk of a false finding is divided among the members of a family. */
enum family {
    FAMILY_GATED,
    FAMILY_OTHERS,
    FAMILY_FUNCTIONS,
    FAMILY_COUNT
};

struct match {
    const struct metric *base, *candidate;
    struct observations observations;
    enum family family;
};

struct comparison {
    struct measurements *base, *candidate;
    struct comparison_rules rules;
    struct answer *answer;
    bool paired;
    GArray *matches;
};

int comparison_rules_parse(json_object *request, struct comparison_rules *ret_rules, GError **error) {
    const char *limit = doc_string(request, "fail-above"), *confidence = doc_string(request, "confidence");
    struct comparison_rules rules = {COMPARISON_CONFIDENCE, DEFAULT_THRESHOLD, limit};
    int r = limit ? parse_percentage(limit, &rules.threshold, error) : 0;
    if (r != 0)
        return error_prefix(error, r, "--fail-above: ");
    r = confidence ? parse_percentage(confidence, &rules.confidence, error) : 0;
    if (r != 0)
        return error_prefix(error, r, "--confidence: ");
    if (rules.confidence < 0.5 || rules.confidence > 0.9999)
        return error_set(error, ERROR_USAGE, "--confidence: '%s' is not from 50%% to 99.99%%", confidence);
    *ret_rules = rules;
    return 0;
}

/* A harness's repeats within one process vary less than whole executions do, so they count only for want of those. */
static bool goes_by_repeats(const struct measurements *run, const struct metric *metric) {
    return metric->kind == METRIC_SCORE && measurements_count_known(run, metric) < ITERATIONS_NEEDED;
}

static void add_match(struct comparison *comparison, const struct metric *base, const struct metric *candidate) {
    struct match match = {
        base,
        candidate,
        {base->values, candidate->values, comparison->base->count, comparison->candidate->count, comparison->paired},
        base->kind == METRIC_FUNCTION                    ? FAMILY_FUNCTIONS
        : base->kind < METRIC_GATED_COUNT && base->worse ? FAMILY_GATED
                                                         : FAMILY_OTHERS};
    if (goes_by_repeats(comparison->base, base) || goes_by_repeats(comparison->candidate, candidate)) {
        match.observations =
            (struct observations){(const void *)base->repeats->data, (const void *)candidate->repeats->data,
                                  base->repeats->len, candidate->repeats->len};
        answer_note(comparison->answer,
                    "the scores' intervals rest on the harness's own repeats, and so leave out what "
                    "varies between executions; --repeat %d includes that",
                    ITERATIONS_NEEDED);
    }
    g_array_append_val(comparison->matches, match);
}

static double total_of(const struct measurements *run, const struct metric *metric) {
    double total = 0;
    for (unsigned i = 0; i < run->count; i++)
        total += isnan(metric->values[i]) ? 0 : metric->values[i];
    return total;
}

static double total_of_functions(const struct measurements *run) {
    double total = 0;
    for (unsigned i = 0; i < run->metrics->len; i++)
        if (((const struct metric *)run->metrics->pdata[i])->kind == METRIC_FUNCTION)
            total += total_of(run, run->metrics->pdata[i]);
    return total;
}

/* The one score of a side, if it has no other. */
static const struct metric *only_score(const struct measurements *run) {
    const struct metric *found = NULL;
    for (unsigned i = 0; i < run->metrics->len; i++) {
        const struct metric *metric = run->metrics->pdata[i];
        if (metric->kind == METRIC_SCORE && found)
            return NULL;
        found = metric->kind == METRIC_SCORE ? metric : found;
    }
    return found;
}

/* hyperfine names a score after its command, which differs where the binaries' paths do. */
static const struct metric *counterpart(struct measurements *own, const struct metric *metric,
                                        struct measurements *other) {
    if (other->is_complete[metric->kind])
        return measurements_add(other, metric);
    bool is_only = metric == only_score(own) && only_score(other) && g_str_equal(only_score(other)->unit, metric->unit);
    return is_only ? only_score(other) : measurements_find(other, metric);
}

static void note_unmatched(struct answer *answer, const struct metric *metric, const char *side) {
    if (metric->kind == METRIC_FUNCTION || metric->kind == METRIC_LINE)
        answer_note(answer, "%s were not compared: only the %s has the samples for that",
                    metric->kind == METRIC_FUNCTION ? "functions" : "contended lines", side);
    else
        answer_note(answer, "only the %s has '%s', so that was not compared", side, metric->name);
}

static void find_matches(struct comparison *comparison) {
    struct measurements *base = comparison->base, *candidate = comparison->candidate;
    for (unsigned i = 0; i < candidate->metrics->len; i++)
        if (!counterpart(candidate, candidate->metrics->pdata[i], base))
            note_unmatched(comparison->answer, candidate->metrics->pdata[i], "candidate");
    double all_ns = total_of_functions(base) + total_of_functions(candidate), untested_ns = 0;
    for (unsigned i = 0; i < base->metrics->len; i++) {
        const struct metric *metric = base->metrics->pdata[i], *other = counterpart(base, metric, candidate);
        double ns = other && metric->kind == METRIC_FUNCTION ? total_of(base, metric) + total_of(candidate, other)
                                                             : (double)INFINITY;
        if (!other)
            note_unmatched(comparison->answer, metric, "base");
        else if (ns < MAX(TESTED_SHARE * all_ns, TESTED_SAMPLES * metric->resolution))
            untested_ns += ns;
        else
            add_match(comparison, metric, other);
    }
    row_set_share(comparison->answer->quality, "untested_share", untested_ns, all_ns);
}

static void set_ns(json_object *row, const char *key, double ns) {
    doc_set(row, key, fabs(ns) < 9e18 ? json_object_new_int64(llround(ns)) : NULL);
}

static void set_slowdown(json_object *row, const struct change *change) {
    doc_set_double(row, "change", change->slowdown.value);
    doc_set_double(row, "low", change->slowdown.low);
    doc_set_double(row, "high", change->slowdown.high);
}

static void describe_function(const struct match *match, const struct change *change, json_object *row) {
    doc_set_string(row, "function", match->candidate->name);
    doc_set_string(row, "module", match->candidate->module);
    set_ns(row, "base_ns", change->base);
    set_ns(row, "candidate_ns", MAX(change->candidate, 0));
    set_ns(row, "delta_ns", change->delta.value);
    set_ns(row, "low_ns", change->delta.low);
    set_ns(row, "high_ns", change->delta.high);
    doc_set_double(row, "change", change->slowdown.value);
    doc_set_bool(row, "significant", change->significant);
}

static void name_metric(const struct metric *metric, json_object *row) {
    doc_set_string(row, "kind", metric_kind_name(metric->kind));
    doc_set_string(row, "name", metric->name);
    doc_set_string(row, "unit", metric->unit);
    doc_set_string(row, "better", !metric->worse ? NULL : metric->worse > 0 ? "lower" : "higher");
}

static void describe_metric(const struct comparison *comparison, const struct match *match, const struct change *change,
                            json_object *row) {
    bool is_gated = match->family == FAMILY_GATED;
    name_metric(match->candidate, row);
    doc_set_double(row, "base", change->base);
    doc_set_double(row, "candidate", change->candidate);
    doc_set_double(row, "delta", change->delta.value);
    doc_set_double(row, "delta_low", change->delta.low);
    doc_set_double(row, "delta_high", change->delta.high);
    set_slowdown(row, change);
    doc_set_bool(row, "significant", change->significant);
    doc_set_int(row, "count", (int64_t)change->count);
    doc_set_bool(row, "gated", is_gated);
    doc_set_string(row, "verdict", is_gated ? outcome_name(change->outcome) : NULL);
    doc_set(row, "needed", is_gated && change->needed ? json_object_new_int64((int64_t)change->needed) : NULL);
    doc_set_bool(row, "gate_failed",
                 is_gated && comparison->rules.is_gate && change->outcome == OUTCOME_REGRESSION &&
                     change->slowdown.value > comparison->rules.threshold);
}

/* A harness that repeats by itself is often run once, and then its wall time has nothing to say. */
static bool outranks(const struct change *change, const struct change *leader) {
    if ((change->count >= ITERATIONS_NEEDED) != (leader->count >= ITERATIONS_NEEDED))
        return change->count >= ITERATIONS_NEEDED;
    if (change->outcome != leader->outcome)
        return change->outcome > leader->outcome;
    return change->outcome == OUTCOME_INCONCLUSIVE ? change->needed > leader->needed
                                                   : fabs(change->slowdown.value) > fabs(leader->slowdown.value);
}

/* Significant rises from the largest down, then significant falls, then the rest by size. */
static void sort_functions(json_object *rows) {
    for (size_t i = 0; i < doc_length(rows); i++) {
        json_object *row = doc_at(rows, i);
        doc_set_int(row, "rank", !doc_bool(row, "significant") ? 2 : doc_int(row, "delta_ns") < 0);
        doc_set_int(row, "size", ABS(doc_int(row, "delta_ns")));
    }
    ROWS_SORT(rows, "rank", "-size", "function");
    for (size_t i = 0; i < doc_length(rows); i++) {
        json_object_object_del(doc_at(rows, i), "rank");
        json_object_object_del(doc_at(rows, i), "size");
    }
}

static void estimate_all(const struct comparison *comparison) {
    json_object *doc = comparison->answer->doc, *metrics = doc_add_list(doc, "metrics");
    const struct match *all = (const void *)comparison->matches->data, *end = all + comparison->matches->len;
    unsigned members[FAMILY_COUNT] = {0};
    for (const struct match *match = all; match < end; match++)
        members[match->family]++;
    struct change leader = {.slowdown = {NAN, NAN, NAN}, .needed = ITERATIONS_NEEDED, .outcome = OUTCOME_INCONCLUSIVE};
    const char *leader_name = NULL;
    bool has_failed = false;
    for (enum metric_kind kind = 0; kind < METRIC_KIND_COUNT; kind++) {
        for (const struct match *match = all; match < end; match++) {
            if (match->base->kind != kind)
                continue;
            struct metric both = *match->base;
            both.resolution = MAX(both.resolution, match->candidate->resolution);
            struct change change =
                change_estimate(&both, match->observations, (1 - comparison->rules.confidence) / members[match->family],
                                comparison->rules.threshold);
            json_object *row = doc_append_map(kind == METRIC_FUNCTION ? comparison->answer->rows : metrics);
            if (kind == METRIC_FUNCTION)
                describe_function(match, &change, row);
            else
                describe_metric(comparison, match, &change, row);
            has_failed |= doc_bool(row, "gate_failed");
            if (match->family == FAMILY_GATED && (!leader_name || outranks(&change, &leader))) {
                leader = change;
                leader_name = match->candidate->name;
            }
        }
    }
    doc_set_string(doc, "verdict", outcome_name(leader.outcome));
    doc_set_string(doc, "metric", leader_name);
    set_slowdown(doc, &leader);
    doc_set(doc, "iterations_needed", leader.needed ? json_object_new_int64((int64_t)leader.needed) : NULL);
    doc_set(doc, "gate_failed", comparison->rules.is_gate ? json_object_new_boolean(has_failed) : NULL);
}

void comparison_make(struct measurements *base, struct measurements *candidate, struct comparison_rules rules,
                     struct answer *answer) {
    g_autoptr(GArray) matches = g_array_new(FALSE, FALSE, sizeof(struct match));
    struct comparison comparison = {base, candidate, rules, answer, sides_took_turns(base, candidate), matches};
    find_matches(&comparison);
    sides_describe(base, candidate, answer);
    estimate_all(&comparison);
    sort_functions(answer->rows);
    doc_set_double(answer->doc, "confidence", rules.confidence);
    doc_set_double(answer->doc, "threshold", rules.threshold);
    doc_set_bool(answer->doc, "paired", comparison.paired);
    ANSWER_COLUMNS(answer, {"function"}, {"module"}, {"base_ns"}, {"candidate_ns"}, {"delta_ns"}, {"low_ns"},
                   {"high_ns"}, {"change"}, {"significant"});
}

void comparison_describe_alone(const struct measurements *run, double confidence, json_object *list) {
    for (unsigned i = 0; i < run->metrics->len; i++) {
        const struct metric *metric = run->metrics->pdata[i];
        struct sample_mean mean = goes_by_repeats(run, metric)
                                      ? sample_mean_of((const void *)metric->repeats->data, metric->repeats->len, 0)
                                      : sample_mean_of(metric->values, run->count, 0);
        if (metric->kind >= METRIC_GATED_COUNT || !mean.count)
            continue;
        struct interval interval = sample_mean_interval(mean, 1 - confidence);
        json_object *row = doc_append_map(list);
        name_metric(metric, row);
        doc_set_double(row, "value", interval.value);
        doc_set_double(row, "low", interval.low);
        doc_set_double(row, "high", interval.high);
    }
}
