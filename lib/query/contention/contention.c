#include "query/contention/contention.h"

#include <math.h>

#include "base/order.h"
#include "query/contention/advice.h"
#include "query/contention/findings.h"
#include "query/contention/object_names.h"
#include "query/contention/rollup_lines.h"
#include "query/contention/spread_split.h"
#include "query/plan/plan_open.h"
#include "query/plan/plan_run.h"

/* "None found" needs SAMPLES_NEEDED usable samples, or SAMPLES_TO_DISMISS if a line is SHARING_UNSURE. None are enough
 * for one that has its pairs and DOUBTED_SHARE of the time. */
#define DOUBTED_SHARE 0.02
#define UNRECOVERED_SHARE_MAX 0.25
enum {
    SAMPLES_NEEDED = 100,
    SAMPLES_TO_DISMISS = 1000,
    MEMORY_SAMPLES_NEEDED = 100
};

/* For the gate: one-sided 99% confidence, and the part of a run for which a CPU may lack samples. */
#define GATE_STANDARD_ERRORS 2.33
#define MISSING_SHARE_MAX 0.1

/* A line with fewer samples than this can go unnoticed. */
#define LINE_SAMPLES_NEEDED 12

/* A note is given once so much of the time is at locked instructions. */
#define LOCKED_SHARE_NOTED 0.25

static const char why_unexplained[] =
    "much time is at accesses whose addresses cannot be recovered, as in pointer chasing, and recording for longer "
    "will not change that; 'ringside top --by line' shows where";

/* Whether only one CPU has samples for most of the recorded time, or most of some CPU's samples are damaged. Time in
 * which no CPU was recorded does not count, and nor does one offline CPU among many. */
static bool lacks_second_cpu(const struct query_plan *plan) {
    int64_t window_ns = plan_selected_ns(plan, plan->start_ns, plan->end_ns);
    int64_t most_ns = 0, second_ns = 0, most_damaged_ns = 0;
    for (const struct shard *shard = plan->shards; shard < plan->shards + plan->shard_count; shard++) {
        if (!shard->selected)
            continue;
        int64_t damaged_ns =
            gaps_length_ns(plan->gaps, shard->cpu, (const char *const[]){"damaged", "unreadable", "missing", NULL});
        int64_t ns = window_ns - damaged_ns -
                     gaps_length_ns(plan->gaps, shard->cpu, (const char *const[]){"not recorded", "aged out", NULL});
        second_ns = MAX(second_ns, MIN(ns, most_ns));
        most_ns = MAX(most_ns, ns);
        most_damaged_ns = MAX(most_damaged_ns, damaged_ns);
    }
    return second_ns < most_ns / 2 || most_damaged_ns > most_ns / 2;
}

static bool is_unmeasured(const struct sample_counts *counts) {
    return !counts->samples && !counts->memory_samples && counts->unexamined;
}

/* Why the samples may have missed a contended line; or NULL. */
static const char *why_too_few(const struct query_plan *plan, const struct sample_counts *counts, int64_t needed) {
    unsigned cpus = 0;
    for (unsigned i = 0; i < plan->shard_count; i++)
        cpus += plan->shards[i].selected;
    if (counts->memory_samples >= MEMORY_SAMPLES_NEEDED && !counts->samples)
        return NULL;
    if (is_unmeasured(counts))
        return "that takes an x86-64 host whose daemon has 'contention = on', or an import of 'perf c2c record'";
    if (cpus == 1 || (plan->selection.tids && plan->selection.tids->count == 1))
        return "contention shows only between two threads on two CPUs, and the selection has one";
    if (lacks_second_cpu(plan))
        return "contention shows only between two CPUs, and most of a CPU's samples are missing";
    if (counts->samples >= SAMPLES_NEEDED &&
        (double)counts->unrecovered > UNRECOVERED_SHARE_MAX * (double)counts->samples)
        return why_unexplained;
    if (counts->samples - counts->unrecovered < needed)
        return "record for longer, or at a higher rate with 'ringside run --freq'";
    return NULL;
}

static bool lacks_part_of_run(const struct query_plan *plan) {
    double most_ns = MISSING_SHARE_MAX * (double)plan_selected_ns(plan, plan->start_ns, plan->end_ns);
    for (unsigned i = 0; plan->run && i < plan->shard_count; i++)
        if ((double)gaps_length_ns(plan->gaps, plan->shards[i].cpu, NULL) > most_ns)
            return true;
    return false;
}

/* The verdict where no line was found. */
static enum contention_verdict verdict_without_lines(const struct contention_result *result) {
    const struct sample_counts *counts = &result->evidence->counts;
    if (result->why_too_few)
        answer_note(result->plan->answer, "%s", result->why_too_few);
    else if (counts->samples && !counts->watchpoint_hits)
        answer_note(result->plan->answer, "a writer that never stalls shows only with 'ringside run --watch'");
    if (!result->why_too_few && (double)counts->locked_samples > LOCKED_SHARE_NOTED * (double)counts->samples)
        answer_note(result->plan->answer,
                    "%.0f%% of the time is at locked instructions on lines that are not contended; they also wait for "
                    "earlier stores, of which only the nearest are seen",
                    100 * (double)counts->locked_samples / (double)counts->samples);
    return !result->why_too_few                     ? CONTENTION_NONE_FOUND
           : result->why_too_few == why_unexplained ? CONTENTION_UNEXPLAINED
           : is_unmeasured(counts)                  ? CONTENTION_NOT_MEASURED
                                                    : CONTENTION_TOO_FEW_SAMPLES;
}

const char *contention_verdict_name(enum contention_verdict verdict) {
    static const char *const names[] = {"contended", "none found", "too few samples", "not measured",
                                        "unexplained stalls"};
    return names[verdict];
}

/* The loss follows from a proportion of samples, so its whole range must be beyond their sampling error. Hardware
 * samples have only a share. */
bool contention_exceeds(const struct contention_result *result, double limit, char **ret_doubt) {
    const struct sample_counts *counts = &result->evidence->counts;
    bool has_lines = result->lines->len > 0;
    double samples = (double)(counts->samples ?: counts->memory_samples);
    double margin = has_lines ? GATE_STANDARD_ERRORS * sqrt(MAX(limit * (1 - limit), 0) / MAX(samples, 1)) : 0;
    struct loss_range loss = counts->samples ? result->loss : (struct loss_range){result->share, result->share};
    if (has_lines && (limit == 0 || loss.low > limit + margin))
        return true;
    if (result->why_too_few)
        *ret_doubt = g_strdup_printf(
            "%s; %s",
            contention_verdict_name(result->why_too_few == why_unexplained       ? CONTENTION_UNEXPLAINED
                                    : result->verdict == CONTENTION_NOT_MEASURED ? result->verdict
                                                                                 : CONTENTION_TOO_FEW_SAMPLES),
            result->why_too_few);
    else if (lacks_part_of_run(result->plan))
        *ret_doubt = g_strdup("over a tenth of the run's samples are missing; record it again");
    else if (plan_run_why_unfinished(result->plan))
        *ret_doubt = g_strdup(plan_run_why_unfinished(result->plan));
    else if (limit > 0 && samples > 0 && limit * samples < LINE_SAMPLES_NEEDED)
        *ret_doubt = g_strdup_printf("%.0f samples cannot show so small a share; record for longer", samples);
    else if (loss.high > limit - margin)
        *ret_doubt = g_strdup_printf(
            "a loss of %.1f%% to %.1f%% is too near the limit to tell; mend the lines, and compare the two builds",
            100 * loss.low, 100 * loss.high);
    return false;
}

static double share_of(const struct candidate_line *line, const struct sample_counts *counts) {
    int64_t part = counts->samples ? line->stall_ns : line->loads + line->stores;
    int64_t whole = counts->samples ? counts->sampled_ns : counts->loads + counts->stores;
    return whole > 0 ? (double)MIN(part, whole) / (double)whole : (double)NAN;
}

static int compare_lines(const void *left, const void *right, void *context) {
    const struct sample_counts *counts = context;
    const struct contended_line *a = left, *b = right;
    int by_share = ORDER_OF(b->share, a->share), by_hitm = ORDER_OF(b->evidence->hitm, a->evidence->hitm);
    int order = counts->samples ? by_share ?: by_hitm : by_hitm ?: by_share;
    order = order ?: ORDER_OF(a->evidence->address, b->evidence->address);
    const struct idset *first = a->evidence->pids, *second = b->evidence->pids;
    return order ?: ORDER_OF(first->count ? first->ids[0] : 0, second->count ? second->ids[0] : 0);
}

/* Returns how many samples it takes to say that no other line is contended. */
static int64_t classify_lines(struct contention_result *result) {
    int64_t needed = SAMPLES_NEEDED;
    for (unsigned i = 0; i < result->evidence->candidates->len; i++) {
        struct candidate_line *candidate = result->evidence->candidates->pdata[i];
        struct contended_line line = {candidate, sharing_classify(candidate)};
        bool is_large = (double)candidate->stall_samples > DOUBTED_SHARE * (double)candidate->process_samples;
        if (line.sharing.sharing == SHARING_UNSURE)
            needed = MAX(needed, line.sharing.pairs && is_large ? INT64_MAX : SAMPLES_TO_DISMISS);
        if (line.sharing.sharing > SHARING_UNSURE)
            g_array_append_val(result->lines, line);
    }
    return needed;
}

static void rank_lines(struct contention_result *result) {
    for (unsigned i = 0; i < result->lines->len; i++) {
        struct contended_line *line = &g_array_index(result->lines, struct contended_line, i);
        line->share = share_of(line->evidence, &result->evidence->counts);
        line->loss = loss_estimate(line->evidence, line->sharing.method, &result->evidence->counts);
        result->share = MIN(result->share + (isnan(line->share) ? 0 : line->share), 1);
        result->loss = loss_add(result->loss, line->loss);
        symbolizer_explain_line(result->symbolizer, advice_main_access(line->evidence)->location);
        if (line->sharing.method == METHOD_WATCH)
            answer_note(
                result->plan->answer,
                "watchpoints found a writer that does not stall, so the time at that line understates its cost");
    }
    g_array_sort_with_data(result->lines, compare_lines, &result->evidence->counts);
}

int contention_analyze(const struct request *request, struct answer *answer, struct contention_result **ret_result,
                       GError **error) {
    g_autoptr(contention_result) result = g_new0(struct contention_result, 1);
    result->lines = g_array_new(FALSE, FALSE, sizeof(struct contended_line));
    int r = plan_open_with_rollups(
        request, RING_BIT(RING_SAMPLES),
        (struct rollup_needs){true, true, request->selection.tids ? "--tid" : NULL, .prefers_raw = true}, answer,
        &result->plan, error);
    r = r ?: symbolizer_new(request, SYMBOLIZE_LINES, result->plan->store, answer, &result->symbolizer, error);
    if (r != 0)
        return r;
    result->evidence = evidence_gather(result->plan, result->symbolizer);
    spread_split(result->evidence);
    int64_t needed = classify_lines(result);
    findings_remove_buffers(result->lines, result->evidence->candidates);
    findings_add_pending_time(result->lines);
    object_names_find(result->symbolizer, result->lines);
    int64_t inconclusive = rollup_lines_add(result->plan, result->symbolizer, result->evidence, result->lines);
    plan_finish(result->plan);
    findings_merge(result->lines);
    rank_lines(result);
    result->why_too_few = why_too_few(result->plan, &result->evidence->counts, needed);
    if (!result->why_too_few && inconclusive > result->evidence->counts.samples / 2)
        result->why_too_few = "most of these samples were summed up in intervals that had too few each";
    result->verdict = result->lines->len ? CONTENTION_FOUND : verdict_without_lines(result);
    *ret_result = g_steal_pointer(&result);
    return 0;
}

void contention_result_free(struct contention_result *result) {
    if (!result)
        return;
    g_array_unref(result->lines);
    evidence_free(result->evidence);
    symbolizer_free(result->symbolizer);
    query_plan_free(result->plan);
    g_free(result);
}
