#include "compare/comparison.h"

#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "compare/metric_matches.h"
#include "compare/run_pair.h"
#include "query/plan/query_plan.h"

/* Of a CPU. */
#define NEIGHBOUR_RISE 0.5
#define NEW_FUNCTION_RATIO 10

struct comparison {
    struct comparison_rules rules;
    struct answer *answer;
    GArray *matches;
    unsigned looks;
    double noise_margin;
};

/* The result for a gated metric: the change in its typical value and in its mean. */
struct finding {
    const char *name;
    struct metric_delta typical, mean;
    enum outcome outcome;
    enum gate gate;
};

static void set_ns(json_object *row, const char *key, double ns) {
    doc_set(row, key, fabs(ns) < 9e18 ? json_object_new_int64(llround(ns)) : NULL);
}

static void set_slowdown(json_object *row, const struct metric_delta *change) {
    doc_set_double(row, "change", change->slowdown.value);
    doc_set_double(row, "low", change->slowdown.low);
    doc_set_double(row, "high", change->slowdown.high);
}

/* A benchmark's function has its times per operation, and also for the operations of one iteration of the base. */
static void describe_function(const struct match *match, const struct metric_delta *change, json_object *row) {
    doc_set_string(row, "function", match->candidate->name);
    doc_set_string(row, "module", match->candidate->module);
    const struct measured_benchmark *benchmark = match->candidate->benchmark;
    const struct {
        const char *key, *per_op_key;
        double ns;
    } times[] = {{"base_ns", "base_per_op", change->base},
                 {"candidate_ns", "candidate_per_op", change->candidate < 0 ? 0 : change->candidate},
                 {"delta_ns", "delta_per_op", change->delta.value},
                 {"low_ns", "low_per_op", change->delta.low},
                 {"high_ns", "high_per_op", change->delta.high}};
    doc_set_string(row, "benchmark", benchmark ? benchmark->name : NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(times); i++) {
        set_ns(row, times[i].key, times[i].ns * (benchmark ? match->base_ops : 1));
        doc_set_double(row, times[i].per_op_key, benchmark ? times[i].ns : (double)NAN);
    }
    doc_set_double(row, "change", change->slowdown.value);
    doc_set_bool(row, "significant", change->significant && !match->is_unreliable);
}

static void describe_identity(const struct metric *metric, json_object *row) {
    doc_set_string(row, "kind", metric_kind_name(metric->kind));
    doc_set_string(row, "name", metric->name);
    doc_set_string(row, "unit", metric->unit);
    doc_set_string(row, "better", !metric->worse ? NULL : metric->worse > 0 ? "lower" : "higher");
}

static void describe_change(const struct metric_delta *change, json_object *row) {
    doc_set_double(row, "base", change->base);
    doc_set_double(row, "candidate", change->candidate);
    doc_set_double(row, "delta", change->delta.value);
    doc_set_double(row, "delta_low", change->delta.low);
    doc_set_double(row, "delta_high", change->delta.high);
    set_slowdown(row, change);
    doc_set_bool(row, "significant", change->significant);
}

static void set_count(json_object *row, const char *key, size_t count) {
    doc_set(row, key, count ? json_object_new_int64((int64_t)count) : NULL);
}

/* The change to report: that of the typical value, unless only the mean supports the outcome or fails the gate. */
static const struct metric_delta *deciding_change(const struct finding *finding, bool is_gate) {
    bool only_mean_fails = is_gate && finding->gate == GATE_FAILED && finding->typical.gate != GATE_FAILED;
    return only_mean_fails || finding->typical.outcome != finding->outcome ? &finding->mean : &finding->typical;
}

static void describe_finding(const struct finding *finding, bool is_gate, json_object *row) {
    doc_set_string(row, "verdict", outcome_name(finding->outcome));
    doc_set_string(row, "statistic", deciding_change(finding, is_gate) == &finding->mean ? "mean" : "typical");
    doc_set_string(row, "gate", is_gate ? gate_name(finding->gate) : NULL);
}

/* `finding` is NULL for a metric that is not in the verdict. */
static void describe_metric(const struct match *match, const struct metric_delta *change, const struct finding *finding,
                            bool is_gate, json_object *row) {
    describe_identity(match->candidate, row);
    describe_change(change, row);
    doc_set_int(row, "count", (int64_t)change->count);
    doc_set_int(row, "history_runs", match->observations.history.runs);
    doc_set_bool(row, "gated", finding);
    DOC_SHARE(row, NULL, "mean", "verdict", "statistic", "gate", "needed");
    doc_set_bool(row, "gate_failed", finding && is_gate && finding->gate == GATE_FAILED);
    if (!finding)
        return;
    describe_change(&finding->mean, doc_add_map(row, "mean"));
    describe_finding(finding, is_gate, row);
    set_count(row, "needed", deciding_change(finding, is_gate)->needed);
}

static bool outranks(const struct finding *finding, const struct finding *top, bool is_gate) {
    if (finding->outcome != top->outcome)
        return finding->outcome > top->outcome;
    if (is_gate && finding->gate != top->gate)
        return finding->gate > top->gate;
    const struct metric_delta *own = deciding_change(finding, is_gate), *other = deciding_change(top, is_gate);
    return finding->outcome == OUTCOME_INCONCLUSIVE ? own->needed > other->needed
                                                    : fabs(own->slowdown.value) > fabs(other->slowdown.value);
}

/* The mean share of a CPU that a side's busiest neighbours used. */
static double neighbour_share(const struct measurements *side, const char **ret_name) {
    double sum = 0, most = 0;
    unsigned count = 0;
    for (const struct iteration_facts *facts = side->iterations; facts < side->iterations + side->count; facts++) {
        if (facts->left_out)
            continue;
        count++;
        sum += facts->neighbour_share;
        *ret_name = facts->neighbour_share > most ? facts->neighbour : *ret_name;
        most = MAX(most, facts->neighbour_share);
    }
    return sum / MAX(count, 1);
}

/* A neighbour slows the functions that use the cache most. Only one that the other side hardly ran is still blamed. */
static void allow_for_neighbour(const struct measurements *base, const struct measurements *candidate,
                                struct answer *answer) {
    const char *before = NULL, *after = NULL;
    double rise = neighbour_share(candidate, &after) - neighbour_share(base, &before);
    bool is_any = false;
    for (size_t i = 0; fabs(rise) >= NEIGHBOUR_RISE && i < doc_length(answer->rows); i++) {
        json_object *row = doc_at(answer->rows, i);
        int64_t beside_ns = doc_int(row, rise > 0 ? "candidate_ns" : "base_ns"),
                alone_ns = doc_int(row, rise > 0 ? "base_ns" : "candidate_ns");
        if (!doc_bool(row, "significant") || beside_ns < alone_ns || beside_ns / NEW_FUNCTION_RATIO > alone_ns)
            continue;
        doc_set_bool(row, "significant", false);
        is_any = true;
    }
    if (is_any)
        answer_note(answer,
                    "%s was busy on another CPU during the %s only, and may have slowed it through the shared cache or "
                    "memory; so no function is blamed for being slower there",
                    (rise > 0 ? after : before) ?: "a task", rise > 0 ? "candidate" : "base");
}

/* Significant rises from the largest down, then significant falls, then the rest by size. */
static void sort_functions(json_object *rows) {
    for (size_t i = 0; i < doc_length(rows); i++) {
        json_object *row = doc_at(rows, i);
        doc_set_int(row, "rank", !doc_bool(row, "significant") ? 2 : doc_int(row, "delta_ns") < 0);
        doc_set_int(row, "size", ABS(doc_int(row, "delta_ns")));
    }
    ROWS_SORT(rows, "rank", "-size", "function", "benchmark");
    for (size_t i = 0; i < doc_length(rows); i++) {
        json_object_object_del(doc_at(rows, i), "rank");
        json_object_object_del(doc_at(rows, i), "size");
    }
}

/* Returns the findings on the metrics of the verdict. */
static GArray *estimate_all(const struct comparison *comparison) {
    const struct comparison_rules *rules = &comparison->rules;
    json_object *metrics = doc_add_list(comparison->answer->doc, "metrics");
    GArray *findings = g_array_new(FALSE, FALSE, sizeof(struct finding));
    const struct match *all = (const void *)comparison->matches->data, *end = all + comparison->matches->len;
    double tests[FAMILY_COUNT] = {0};
    for (const struct match *match = all; match < end; match++)
        tests[match->family] += match->family == FAMILY_GATED ? 2 * comparison->looks : 1;
    for (enum metric_kind kind = 0; kind < METRIC_KIND_COUNT; kind++) {
        for (const struct match *match = all; match < end; match++) {
            if (match->base->kind != kind)
                continue;
            struct metric both = *match->base;
            both.resolution =
                MAX(both.resolution, match->candidate->resolution) / (both.benchmark ? match->value_ops : 1);
            struct observations observations = match->observations;
            observations.noise_margin = comparison->noise_margin;
            double risk = (1 - rules->confidence) / tests[match->family];
            struct finding finding = {match->candidate->name,
                                      metric_delta_estimate(&both, observations, risk, rules->threshold)};
            if (match->family == FAMILY_GATED) {
                finding.mean = metric_delta_estimate_mean(&both, observations, risk, rules->threshold);
                finding.outcome = metric_delta_combined_outcome(&finding.typical, &finding.mean);
                finding.gate = MAX(finding.typical.gate, finding.mean.gate);
                g_array_append_val(findings, finding);
            }
            if (kind == METRIC_FUNCTION)
                describe_function(match, &finding.typical, doc_append_map(comparison->answer->rows));
            else
                describe_metric(match, &finding.typical, match->family == FAMILY_GATED ? &finding : NULL,
                                rules->is_gate, doc_append_map(metrics));
        }
    }
    return findings;
}

static bool is_invalid(const struct answer *answer) {
    return doc_get(answer->doc, "error") || doc_get(answer->doc, "incomplete");
}

static void set_verdict(const struct comparison *comparison, const GArray *findings) {
    json_object *doc = comparison->answer->doc;
    bool is_gate = comparison->rules.is_gate;
    struct finding top = {
        .typical = {.slowdown = {NAN, NAN, NAN}, .needed = ITERATIONS_NEEDED, .outcome = OUTCOME_INCONCLUSIVE},
        .outcome = OUTCOME_INCONCLUSIVE};
    for (unsigned i = 0; i < findings->len; i++)
        if (i == 0 || outranks(&g_array_index(findings, struct finding, i), &top, is_gate))
            top = g_array_index(findings, struct finding, i);
    if (!is_invalid(comparison->answer) && top.typical.count == 0)
        doc_set_string(doc, "error", "a run has no measured iteration");
    describe_finding(&top, is_gate, doc);
    if (is_invalid(comparison->answer) && top.outcome != OUTCOME_REGRESSION)
        doc_set_string(doc, "verdict", outcome_name(OUTCOME_INCONCLUSIVE));
    doc_set_string(doc, "metric", top.name);
    set_slowdown(doc, deciding_change(&top, is_gate));
    set_count(doc, "iterations_needed", deciding_change(&top, is_gate)->needed);
}

static char *why_undecided(const struct comparison *comparison, const char *name, const struct metric_delta *change,
                           bool is_mean) {
    if (change->needed_for_gate <= ITERATIONS_NEEDED)
        return g_strdup_printf("it takes at least %d iterations a side", ITERATIONS_NEEDED);
    json_object *doc = comparison->answer->doc;
    if (comparison->noise_margin > fabs(log1p(comparison->rules.threshold) - log1p(change->slowdown.value)))
        return g_strdup_printf("the sides are not comparable, since outside causes took %.1f%% of the base's time and "
                               "%.1f%% of the candidate's; it takes a quieter host",
                               100 * doc_double(doc_get(doc, "base"), "noise_share"),
                               100 * doc_double(doc_get(doc, "candidate"), "noise_share"));
    return g_strdup_printf(
        "the change in %s%s lies between %+.1f%% and %+.1f%%; it would take %s %zu iterations a side",
        is_mean ? "the mean of " : "", name, 100 * change->slowdown.low, 100 * change->slowdown.high,
        change->needed_for_gate > RUN_ITERATIONS_MAX ? "a quieter host, or over" : "about",
        MIN(change->needed_for_gate, (size_t)RUN_ITERATIONS_MAX));
}

static enum gate set_gate(const struct comparison *comparison, const GArray *findings) {
    json_object *doc = comparison->answer->doc;
    enum gate gate = is_invalid(comparison->answer) ? GATE_INCONCLUSIVE : GATE_PASSED;
    g_autofree char *reason = g_strdup(doc_string(doc, "error") ?: doc_string(doc, "incomplete"));
    size_t most_needed = reason ? SIZE_MAX : 0;
    for (unsigned i = 0; i < findings->len; i++) {
        const struct finding *finding = &g_array_index(findings, struct finding, i);
        bool is_mean = finding->mean.needed_for_gate > finding->typical.needed_for_gate;
        const struct metric_delta *change = is_mean ? &finding->mean : &finding->typical;
        gate = MAX(gate, finding->gate);
        if (change->needed_for_gate <= most_needed)
            continue;
        most_needed = change->needed_for_gate;
        g_free(reason);
        reason = why_undecided(comparison, finding->name, change, is_mean);
    }
    bool is_gate = comparison->rules.is_gate;
    doc_set_string(doc, "gate", is_gate ? gate_name(gate) : NULL);
    doc_set_string(doc, "gate_reason", is_gate && gate == GATE_INCONCLUSIVE ? reason : NULL);
    doc_set(doc, "gate_failed", is_gate ? json_object_new_boolean(gate == GATE_FAILED) : NULL);
    return gate;
}

bool comparison_make(struct measurements *base, struct measurements *candidate, struct comparison_rules rules,
                     struct answer *answer) {
    bool paired = run_pair_is_interleaved(base, candidate);
    int64_t exit_code = doc_int(candidate->run, "exit_code");
    g_autofree char *failure =
        exit_code ? g_strdup_printf("the candidate's command exited with %" PRId64, exit_code) : NULL;
    doc_set_string(answer->doc, "error", failure);
    doc_set(answer->doc, "incomplete", NULL);
    run_pair_check_complete(candidate, "candidate", rules.is_interim, answer);
    run_pair_check_complete(base, "base", rules.is_interim, answer);
    g_autoptr(GArray) matches = matches_find(base, candidate, paired, answer);
    run_pair_describe(base, candidate, answer);
    struct comparison comparison = {rules, answer, matches, paired ? MAX(candidate->looks, 1) : 1,
                                    run_pair_noise_margin(base, candidate)};
    g_autoptr(GArray) findings = estimate_all(&comparison);
    set_verdict(&comparison, findings);
    enum gate gate = set_gate(&comparison, findings);
    allow_for_neighbour(base, candidate, answer);
    sort_functions(answer->rows);
    doc_set_double(answer->doc, "confidence", rules.confidence);
    doc_set_double(answer->doc, "threshold", rules.threshold);
    doc_set_bool(answer->doc, "paired", paired);
    ANSWER_COLUMNS(answer, {"function"}, {"module"}, {"base_ns"}, {"candidate_ns"}, {"delta_ns"}, {"low_ns"},
                   {"high_ns"}, {"change"}, {"significant"});
    if (candidate->benchmarks->len)
        ANSWER_COLUMNS(answer, {"benchmark"}, {"base_per_op"}, {"candidate_per_op"}, {"delta_per_op"}, {"low_per_op"},
                       {"high_per_op"});
    return rules.is_gate && gate == GATE_INCONCLUSIVE && !is_invalid(answer);
}

void comparison_describe_alone(const struct measurements *run, double confidence, json_object *list) {
    for (unsigned i = 0; i < run->metrics->len; i++) {
        const struct metric *metric = run->metrics->pdata[i];
        struct sample_mean mean = matches_use_repeats(run, metric)
                                      ? sample_mean_of((const void *)metric->repeats->data, metric->repeats->len, 0)
                                      : sample_mean_of(metric->values, run->count, 0);
        if (metric->kind >= METRIC_GATED_COUNT || !mean.count)
            continue;
        struct interval interval = sample_mean_interval(mean, 1 - confidence);
        json_object *row = doc_append_map(list);
        describe_identity(metric, row);
        doc_set_double(row, "value", interval.value);
        doc_set_double(row, "low", interval.low);
        doc_set_double(row, "high", interval.high);
    }
}
