#include "compare/metric_matches.h"
#include "compare/metric_pairs.h"
#include "compare/run_pair.h"
#include "query/answer/subject_notes.h"

#include <math.h>

/* Each function that is tested widens the intervals of all, so functions too small to matter are skipped. */
#define TESTED_SHARE 0.001
enum {
    TESTED_SAMPLES = 8
};

#define SAME_WORK_SHARE 0.01

/* With this share of a side's time unnamed where the other's is named, one of the binaries is stripped. */
#define STRIPPED_SHARE 0.05

struct matching {
    struct measurements *base, *candidate;
    bool paired;
    struct answer *answer;
    GArray *matches;
    GHashTable *metric_pairs;
};

bool matches_use_repeats(const struct measurements *run, const struct metric *metric) {
    return (metric->kind == METRIC_SCORE || metric->benchmark) &&
           measurements_count_known(run, metric) < ITERATIONS_NEEDED;
}

/* hyperfine's runs and JMH's forks are executions of their own. */
static size_t executions_behind_repeats(const struct measurements *run, const struct metric *score) {
    if (score->benchmark)
        return score->benchmark->executions;
    bool forks = g_strcmp0(score->module, "hyperfine") == 0 || g_strcmp0(score->module, "jmh") == 0;
    return forks ? score->repeats->len : measurements_count_known(run, score);
}

static double ops_in_value(const struct measurements *run, const struct measured_benchmark *benchmark,
                           bool is_of_repeats) {
    double ops = 0;
    for (unsigned i = 0; i < benchmark->repeat_ops->len; i++)
        ops += g_array_index(benchmark->repeat_ops, double, i);
    return is_of_repeats ? ops / benchmark->repeat_ops->len : measurements_mean_ops(run, benchmark);
}

static void add_match(struct matching *matching, const struct metric *base, const struct metric *candidate) {
    struct match match = {
        base,
        candidate,
        {base->values, candidate->values, matching->base->count, matching->candidate->count, matching->paired},
        base->kind == METRIC_FUNCTION                    ? FAMILY_FUNCTIONS
        : base->kind < METRIC_GATED_COUNT && base->worse ? FAMILY_GATED
                                                         : FAMILY_OTHERS};
    struct run_spread history = base->history.runs >= candidate->history.runs ? base->history : candidate->history;
    bool uses_repeats =
        matches_use_repeats(matching->base, base) || matches_use_repeats(matching->candidate, candidate);
    if (base->benchmark) {
        match.base_ops = measurements_mean_ops(matching->base, base->benchmark);
        match.value_ops = fmin(ops_in_value(matching->base, base->benchmark, uses_repeats),
                               ops_in_value(matching->candidate, candidate->benchmark, uses_repeats));
    }
    if (uses_repeats) {
        match.observations = (struct observations){(const void *)base->repeats->data,
                                                   (const void *)candidate->repeats->data,
                                                   base->repeats->len,
                                                   candidate->repeats->len,
                                                   false,
                                                   executions_behind_repeats(matching->base, base),
                                                   executions_behind_repeats(matching->candidate, candidate)};
        if (!history.runs && !base->benchmark &&
            MIN(match.observations.base_executions, match.observations.candidate_executions) < ITERATIONS_NEEDED)
            answer_note(matching->answer,
                        "there are too few executions to measure how the scores vary between them, so the intervals "
                        "are wide; ringside's --repeat %d measures it",
                        ITERATIONS_NEEDED);
    }
    match.observations.history = history;
    g_array_append_val(matching->matches, match);
}

static double total_of(const struct measurements *run, const struct metric *metric) {
    double total = 0;
    for (unsigned i = 0; i < run->count; i++)
        total += isnan(metric->values[i]) ? 0 : metric->values[i] * (metric->benchmark ? metric->benchmark->ops[i] : 1);
    return total;
}

static double total_of_functions(const struct measurements *run) {
    double total = 0;
    for (unsigned i = 0; i < run->metrics->len; i++)
        if (((const struct metric *)run->metrics->pdata[i])->kind == METRIC_FUNCTION)
            total += total_of(run, run->metrics->pdata[i]);
    return total;
}

/* NULL if the other side has none. */
static const struct metric *counterpart(const struct matching *matching, const struct metric *metric,
                                        struct measurements *other) {
    const struct metric *paired = g_hash_table_lookup(matching->metric_pairs, metric);
    if (paired || metric->kind == METRIC_SCORE)
        return paired;
    struct metric wanted = *metric;
    wanted.benchmark = g_hash_table_lookup(matching->metric_pairs, metric->benchmark);
    if (metric->kind == METRIC_FUNCTION && !wanted.benchmark && (metric->benchmark || other->has_benchmarks))
        return NULL;
    const struct metric *same_name = measurements_find(other, &wanted);
    bool is_taken = g_hash_table_contains(matching->metric_pairs, same_name);
    if (!other->is_complete[metric->kind] || (same_name && !is_taken))
        return is_taken ? NULL : same_name;
    struct metric *absent = measurements_add_new(other, &wanted);
    g_hash_table_insert(matching->metric_pairs, (void *)metric, absent);
    g_hash_table_insert(matching->metric_pairs, absent, (void *)metric);
    return absent;
}

static void note_unmatched(const struct matching *matching, const struct metric *metric, const char *side) {
    struct answer *answer = matching->answer;
    if (metric->kind != METRIC_SCORE && (matching->base->is_file || matching->candidate->is_file))
        return;
    bool is_base = g_str_equal(side, "base");
    g_autofree char *quoted = g_strconcat("'", metric->benchmark ? metric->benchmark->name : metric->name, "'", NULL);
    if (metric->kind == METRIC_FUNCTION && matching->base->has_benchmarks != matching->candidate->has_benchmarks)
        answer_note(answer, "functions were not compared: only the %s has a phase for each benchmark",
                    matching->base->has_benchmarks ? "base" : "candidate");
    else if (metric->benchmark && matching->base->benchmarks->len && matching->candidate->benchmarks->len)
        subject_note_add(answer, is_base ? NOTE_ONLY_BASE_PER_OP : NOTE_ONLY_CANDIDATE_PER_OP, quoted);
    else if (metric->kind == METRIC_FUNCTION || metric->kind == METRIC_LINE)
        answer_note(answer, "%s were not compared: only the %s has the samples for that",
                    metric->kind == METRIC_FUNCTION ? "functions" : "contended lines", side);
    else
        subject_note_add(answer, is_base ? NOTE_ONLY_IN_BASE : NOTE_ONLY_IN_CANDIDATE, quoted);
}

static bool has_kind(const struct measurements *run, enum metric_kind kind) {
    for (unsigned i = 0; i < run->metrics->len; i++)
        if (((const struct metric *)run->metrics->pdata[i])->kind == kind)
            return true;
    return false;
}

/* Whether a score is missing from an iteration in which the command succeeded. */
static bool has_missing_value(const struct measurements *run, const struct metric *score) {
    for (unsigned i = 0; i < run->count; i++)
        if (isnan(score->values[i]) && !run->iterations[i].exit_code)
            return true;
    return false;
}

/* A score of the base that is not compared in full may hide a regression. `other` is its counterpart, or NULL. */
static void check_score(const struct matching *matching, const struct metric *score, const struct metric *other) {
    if (!other)
        run_pair_set_incomplete(matching->answer,
                                "the candidate has no score for '%s'; run the same benchmarks on both sides",
                                score->name);
    else if (!score->repeats->len || !other->repeats->len)
        run_pair_set_incomplete(matching->answer, "'%s' has only aggregates; have it report each repetition",
                                score->name);
    else if (has_missing_value(matching->base, score) || has_missing_value(matching->candidate, other))
        run_pair_set_incomplete(matching->answer, "'%s' has no score in some iterations", score->name);
}

static void check_failures(const struct matching *matching, bool lacks_score) {
    /* A file has no exit code to tell of a benchmark that failed in some of its repeats. */
    if (matching->candidate->has_results_note &&
        (lacks_score || matching->candidate->is_file || !has_kind(matching->candidate, METRIC_SCORE)))
        doc_set_string(matching->answer->doc, "error", "scores of the candidate failed or could not be read");
    else if (matching->base->has_results_note && !has_kind(matching->base, METRIC_SCORE))
        run_pair_set_incomplete(matching->answer, "the scores of the base could not be read");
}

/* A harness that picks its own counts does more work when the code is faster, and may then take longer. */
static void choose_wall_time(const struct matching *matching) {
    struct match *all = (void *)matching->matches->data, *wall = NULL;
    bool has_better = false, is_same_work = true;
    for (struct match *match = all; match < all + matching->matches->len; match++) {
        wall = match->base->kind == METRIC_WALL ? match : wall;
        if (match->family != FAMILY_GATED || match == wall)
            continue;
        double base = match->base->work / measurements_count_known(matching->base, match->base);
        double candidate = match->candidate->work / measurements_count_known(matching->candidate, match->candidate);
        has_better = true;
        is_same_work &= fabs(candidate - base) < SAME_WORK_SHARE * base;
    }
    if (!wall || !has_better)
        return;
    if (!is_same_work && !matching->base->has_benchmarks && !matching->candidate->has_benchmarks)
        answer_note(matching->answer,
                    "the runs are not known to have done the same amount of work, so wall time is not in the verdict, "
                    "and the times of functions may differ for that reason");
    if (!is_same_work || MIN(matching->base->count, matching->candidate->count) < ITERATIONS_NEEDED)
        wall->family = FAMILY_OTHERS;
}

static void flag_if_stripped(const struct matching *matching, double total_ns) {
    struct match *all = (void *)matching->matches->data, *end = all + matching->matches->len;
    double only_ns[2][2] = {{0}}; /* by side, and by whether it is unnamed */
    for (const struct match *match = all; match < end; match++) {
        double ns[] = {total_of(matching->base, match->base), total_of(matching->candidate, match->candidate)};
        for (int side = 0; match->family == FAMILY_FUNCTIONS && side < 2; side++)
            only_ns[side][g_str_has_prefix(match->base->name, UNNAMED_PREFIX)] +=
                ns[side] > 10 * ns[!side] ? ns[side] : 0;
    }
    double least_ns = STRIPPED_SHARE * total_ns / 2;
    if (MAX(MIN(only_ns[0][true], only_ns[1][false]), MIN(only_ns[1][true], only_ns[0][false])) <= least_ns)
        return;
    answer_note(matching->answer, "code that has names in one run has none in the other, as if stripped, so its "
                                  "changes are not called significant");
    for (struct match *match = all; match < end; match++)
        match->is_unreliable =
            match->family == FAMILY_FUNCTIONS &&
            (g_str_has_prefix(match->base->name, UNNAMED_PREFIX) || total_of(matching->base, match->base) == 0 ||
             total_of(matching->candidate, match->candidate) == 0);
}

static void note_history(const struct matching *matching) {
    const struct match *all = (const void *)matching->matches->data, *widest = NULL;
    for (const struct match *match = all; match < all + matching->matches->len; match++)
        if (match->family == FAMILY_GATED &&
            match->observations.history.variance > (widest ? widest->observations.history.variance : 0))
            widest = match;
    if (widest)
        answer_note(matching->answer,
                    "the intervals include the variation between runs, from their history: %.1f%% in %s over %u "
                    "earlier runs",
                    100 * sqrt(widest->observations.history.variance), widest->base->name,
                    widest->observations.history.runs);
}

GArray *matches_find(struct measurements *base, struct measurements *candidate, bool paired, struct answer *answer) {
    g_autoptr(GHashTable) metric_pairs = metric_pairs_find(base, candidate);
    struct matching matching = {base,        candidate, paired, answer, g_array_new(FALSE, FALSE, sizeof(struct match)),
                                metric_pairs};
    for (unsigned i = 0; i < candidate->metrics->len; i++)
        if (!counterpart(&matching, candidate->metrics->pdata[i], base))
            note_unmatched(&matching, candidate->metrics->pdata[i], "candidate");
    double total_ns = total_of_functions(base) + total_of_functions(candidate), untested_ns = 0;
    bool lacks_score = false;
    for (unsigned i = 0; i < base->metrics->len; i++) {
        const struct metric *metric = base->metrics->pdata[i], *other = counterpart(&matching, metric, candidate);
        double ns = other && metric->kind == METRIC_FUNCTION ? total_of(base, metric) + total_of(candidate, other)
                                                             : (double)INFINITY;
        lacks_score |= !other && metric->kind == METRIC_SCORE;
        if (metric->kind == METRIC_SCORE && metric->worse)
            check_score(&matching, metric, other);
        if (other && metric->kind == METRIC_SCORE && !g_str_equal(metric->name, other->name))
            answer_note(answer, "'%s' was matched with '%s'", other->name, metric->name);
        if (!other)
            note_unmatched(&matching, metric, "base");
        else if (ns < MAX(TESTED_SHARE * total_ns / MAX(base->benchmarks->len, 1), TESTED_SAMPLES * metric->resolution))
            untested_ns += ns;
        else if (metric->kind != METRIC_SCORE || (metric->repeats->len && other->repeats->len))
            add_match(&matching, metric, other);
    }
    row_set_share(answer->quality, "untested_share", untested_ns, total_ns);
    check_failures(&matching, lacks_score);
    choose_wall_time(&matching);
    flag_if_stripped(&matching, total_ns);
    note_history(&matching);
    return matching.matches;
}
