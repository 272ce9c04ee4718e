#include "query/contention/contention.h"

#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "base/units.h"
#include "query/contention/advice.h"
#include "query/plan/plan_open.h"
#include "query/plan/plan_run.h"

/* With fewer usable samples, finding nothing says little; with a line in doubt, it takes the second number. */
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

static void set_ids(json_object *row, const char *key, const struct idset *set) {
    json_object *list = doc_add_list(row, key);
    for (unsigned i = 0; i < set->count; i++)
        json_object_array_add(list, json_object_new_int64(set->ids[i]));
}

static json_object *number_if(bool known, int64_t value) {
    return known ? json_object_new_int64(value) : NULL;
}

static void describe_access(const struct candidate_line *candidate, const struct access *access, json_object *row) {
    doc_set_int(row, "offset", access->offset);
    doc_set(row, "size", number_if(access->size, access->size));
    doc_set_bool(row, "write", access->write);
    doc_set_bool(row, "atomic", access->atomic);
    doc_set_bool(row, "inferred", access->inferred);
    doc_set_string(row, "symbol", access->variable);
    doc_set_string(row, "field", candidate->is_spread ? NULL : access->field);
    doc_set_string(row, "function", access->location->function);
    doc_set_string(row, "inlined_into",
                   access->location->outer ? source_location_outermost(access->location)->function : NULL);
    doc_set_string(row, "library_function", access->library_location ? access->library_location->function : NULL);
    row_set_line(row, access->location);
    set_ids(row, "tids", access->tids);
    set_ids(row, "cpus", access->cpus);
    doc_set_int(row, "samples", access->samples);
    doc_set_int(row, "stall_ns", access->stall_ns);
    doc_set_int(row, "watch_hits", access->watchpoint_hits);
    doc_set(row, "hitm", number_if(candidate->hitm, access->hitm));
}

static void describe(const struct sample_counts *counts, const struct candidate_line *candidate,
                     struct sharing_result result, json_object *row) {
    bool by_hardware = result.method == METHOD_HARDWARE;
    g_autofree char *advice = advice_for(candidate, result);
    doc_set_string(row, "kind",
                   result.sharing == SHARING_FALSE  ? "false"
                   : result.sharing == SHARING_TRUE ? "true"
                                                    : NULL);
    doc_set_string(row, "method", by_hardware ? "hardware" : "timer");
    doc_set_bool(row, "watched", result.method == METHOD_WATCH);
    row_set_address(row, "address", candidate->address);
    doc_set_int(row, "lines", result.lines);
    doc_set_string(row, "symbol", advice_main_access(candidate)->variable);
    doc_set_string(row, "mapping", candidate->mapping);
    row_set_address(row, "mapping_offset", candidate->mapping_offset);
    set_ids(row, "pids", candidate->pids);
    if (counts->samples)
        row_set_share(row, "share", (double)candidate->stall_ns, (double)counts->sampled_ns);
    else
        row_set_share(row, "share", (double)(candidate->loads + candidate->stores),
                      (double)(counts->loads + counts->stores));
    doc_set(row, "stall_ns", number_if(counts->samples, candidate->stall_ns));
    doc_set_int(row, "samples", candidate->stall_samples + candidate->loads + candidate->stores);
    doc_set_int(row, "pairs", result.pairs);
    doc_set(row, "hitm", number_if(by_hardware || candidate->loads || candidate->stores, candidate->hitm));
    doc_set(row, "loads", number_if(by_hardware || candidate->loads || candidate->stores, candidate->loads));
    doc_set(row, "stores", number_if(by_hardware || candidate->loads || candidate->stores, candidate->stores));
    doc_set_string(row, "advice", advice);
    json_object *accesses = doc_add_list(row, "accesses");
    for (unsigned i = 0; i < candidate->accesses->len; i++)
        describe_access(candidate, candidate->accesses->pdata[i], doc_append_map(accesses));
    ROWS_SORT(accesses, "offset", "-write", "-samples", "function", "line", "library_function", "size", "file");
}

static void describe_iterations(const struct query_plan *plan, const struct candidate_line *candidate,
                                json_object *row) {
    size_t count = doc_length(plan->iterations);
    g_autofree int64_t *sums = g_new0(int64_t, count + 1);
    int64_t shift_ns = plan_run_shift(plan);
    for (unsigned i = 0; i < candidate->line_samples[METHOD_TIMER]->len; i++) {
        const struct line_sample *line_sample =
            &g_array_index(candidate->line_samples[METHOD_TIMER], struct line_sample, i);
        sums[plan_run_iteration_at(plan, line_sample->time_ns - shift_ns)] +=
            line_sample->stalled ? line_sample->period_ns : 0;
    }
    json_object *list = doc_add_list(row, "stall_ns_by_iteration");
    for (size_t i = 0; i < count; i++)
        json_object_array_add(list, json_object_new_int64(sums[i]));
}

static void describe_buckets(const struct time_buckets *buckets, const struct candidate_line *candidate,
                             json_object *row) {
    g_autoptr(GArray) spread = NULL;
    for (unsigned i = 0; i < candidate->line_samples[METHOD_TIMER]->len; i++) {
        const struct line_sample *line_sample =
            &g_array_index(candidate->line_samples[METHOD_TIMER], struct line_sample, i);
        if (line_sample->stalled)
            spread_add(&spread, buckets, line_sample->time_ns - line_sample->period_ns, line_sample->time_ns);
    }
    /* The hardware's samples stand for no time, so each counts as 1. */
    for (unsigned i = 0; !candidate->stall_ns && i < candidate->line_samples[METHOD_HARDWARE]->len; i++) {
        int64_t time_ns = g_array_index(candidate->line_samples[METHOD_HARDWARE], struct line_sample, i).time_ns;
        spread_add(&spread, buckets, time_ns, time_ns + 1);
    }
    spread_charge(spread, 1, row);
}

static void describe_quality(const struct sample_counts *counts, json_object *quality) {
    doc_set_int(quality, "samples", counts->samples ?: counts->memory_samples);
    doc_set_string(quality, "sample_event",
                   counts->samples          ? "cpu-clock"
                   : counts->memory_samples ? "memory operations"
                                            : NULL);
    row_set_share(quality, "unrecovered_share", (double)counts->unrecovered,
                  (double)(counts->samples ?: counts->memory_samples));
    doc_set_int(quality, "watch_hits", counts->watchpoint_hits);
    doc_set(quality, "loads", number_if(counts->memory_samples, counts->loads));
    doc_set(quality, "stores", number_if(counts->memory_samples, counts->stores));
    doc_set(quality, "local_hitm", number_if(counts->memory_samples, counts->local_hitm));
    doc_set(quality, "remote_hitm", number_if(counts->memory_samples, counts->remote_hitm));
}

/* Whether, for most of the time that any core has samples for, no second one has, or damage took some core's. Time in
 * which no core was recorded does not count, and nor does one of many that was off line. */
static bool lacks_a_partner(const struct query_plan *plan) {
    int64_t window_ns = plan_selected_ns(plan, plan->start_ns, plan->end_ns);
    int64_t most_ns = 0, second_ns = 0, damaged_ns = 0;
    for (const struct shard *shard = plan->shards; shard < plan->shards + plan->shard_count; shard++) {
        if (!shard->selected)
            continue;
        int64_t harmed_ns =
            gaps_length_ns(plan->gaps, shard->cpu, (const char *const[]){"damaged", "unreadable", "missing", NULL});
        int64_t ns = window_ns - harmed_ns -
                     gaps_length_ns(plan->gaps, shard->cpu, (const char *const[]){"not recorded", "aged out", NULL});
        second_ns = MAX(second_ns, MIN(ns, most_ns));
        most_ns = MAX(most_ns, ns);
        damaged_ns = MAX(damaged_ns, harmed_ns);
    }
    return second_ns < most_ns / 2 || damaged_ns > most_ns / 2;
}

static bool is_unmeasured(const struct sample_counts *counts) {
    return !counts->samples && !counts->memory_samples && counts->unexamined;
}

/* Why the samples may have missed a contended line; or NULL. */
static const char *why_too_few(const struct query_plan *plan, const struct sample_counts *counts, unsigned unsure) {
    unsigned cores = 0;
    for (unsigned i = 0; i < plan->shard_count; i++)
        cores += plan->shards[i].selected;
    if (counts->memory_samples >= MEMORY_SAMPLES_NEEDED && !counts->samples)
        return NULL;
    if (is_unmeasured(counts))
        return "that takes an x86-64 host whose daemon has 'contention = on', or an import of 'perf c2c record'";
    if (cores == 1 || (plan->selection.tids && plan->selection.tids->count == 1))
        return "contention shows only between two threads on two cores, and the selection has one";
    if (lacks_a_partner(plan))
        return "contention shows only between two cores, and most of a core's samples are missing";
    if ((double)counts->unrecovered > UNRECOVERED_SHARE_MAX * (double)counts->samples)
        return "the addresses of too many samples could not be recovered";
    if (counts->samples - counts->unrecovered < (unsure ? SAMPLES_TO_DISMISS : SAMPLES_NEEDED))
        return "record for longer, or at a higher rate with 'ringside run --freq'";
    return NULL;
}

/* The verdict where no line was found. `lack` is the result of why_too_few, and becomes a note. */
static const char *judge_silence(struct answer *answer, const struct sample_counts *counts, const char *lack) {
    if (lack)
        answer_note(answer, "%s", lack);
    else if (counts->samples && !counts->watchpoint_hits)
        answer_note(answer, "a writer that never stalls shows only with 'ringside run --watch'");
    return !lack ? "none found" : is_unmeasured(counts) ? "not measured" : "too few samples";
}

static bool lacks_part_of_run(const struct query_plan *plan) {
    double most_ns = MISSING_SHARE_MAX * (double)plan_selected_ns(plan, plan->start_ns, plan->end_ns);
    for (unsigned i = 0; plan->run && i < plan->shard_count; i++)
        if ((double)gaps_length_ns(plan->gaps, plan->shards[i].cpu, NULL) > most_ns)
            return true;
    return false;
}

/* The lines' share is a proportion of samples, so it is over or within the limit only beyond its sampling error. */
static void set_gate(const struct query_plan *plan, double limit, const char *lack) {
    json_object *doc = plan->answer->doc;
    bool has_lines = doc_length(plan->answer->rows) > 0;
    double share = doc_double(doc, "share"), samples = doc_double(plan->answer->quality, "samples");
    double margin = has_lines ? GATE_STANDARD_ERRORS * sqrt(MAX(limit * (1 - limit), 0) / MAX(samples, 1)) : 0;
    bool is_failed = has_lines && (limit == 0 || share > limit + margin);
    g_autofree char *reason =
        lack ? g_strdup_printf("%s; %s", doc_is(doc, "verdict", "not measured") ? "not measured" : "too few samples",
                               lack)
        : lacks_part_of_run(plan) ? g_strdup("over a tenth of the run's samples are missing; record it again")
        : plan->run && !doc_bool(plan->run->doc, "finished") && !plan->selection.iteration
            ? g_strdup("the run did not finish")
        : limit > 0 && samples > 0 && limit * samples < LINE_SAMPLES_NEEDED
            ? g_strdup_printf("%.0f samples cannot show so small a share; record for longer", samples)
        : share > limit - margin
            ? g_strdup_printf("%.1f%% is too near the limit to tell; record for longer", 100 * share)
            : NULL;
    doc_set_bool(doc, "gate_failed", is_failed);
    doc_set_string(doc, "gate_reason", is_failed ? NULL : reason);
}

int query_contention(json_object *request, struct answer *answer, GError **error) {
    g_autoptr(query_plan) plan = NULL;
    g_autoptr(symbolizer) symbolizer = NULL;
    double limit = -1, share = 0;
    int r = request_percentage(request, "fail-above", &limit, error)
                ?: plan_open(request, RING_BIT(RING_SAMPLES), answer, &plan, error);
    r = r ?: symbolizer_new(request, NAME_LINES, plan->store, answer, &symbolizer, error);
    if (r != 0)
        return r;
    g_autoptr(evidence) evidence = evidence_gather(plan, symbolizer);
    plan_finish(plan);
    unsigned unsure = 0;
    for (unsigned i = 0; i < evidence->candidates->len; i++) {
        const struct candidate_line *candidate = evidence->candidates->pdata[i];
        struct sharing_result result = sharing_judge(candidate);
        unsure += result.sharing == SHARING_UNSURE;
        if (result.sharing <= SHARING_UNSURE)
            continue;
        json_object *row = doc_append_map(answer->rows);
        describe(&evidence->counts, candidate, result, row);
        if (plan->selection.by_iteration)
            describe_iterations(plan, candidate, row);
        if (plan->selection.buckets.cell_ns)
            describe_buckets(&plan->selection.buckets, candidate, row);
        share += doc_double(row, "share");
        symbolizer_explain_line(symbolizer, advice_main_access(candidate)->location);
        if (result.method == METHOD_WATCH)
            answer_note(
                answer,
                "watchpoints found a writer that does not stall, so the time at that line understates its cost");
    }
    ROWS_SORT(answer->rows, evidence->counts.samples ? "-share" : "-hitm", "-hitm", "-share", "address", "pids");
    describe_quality(&evidence->counts, answer->quality);
    const char *lack = why_too_few(plan, &evidence->counts, unsure);
    doc_set_string(answer->doc, "verdict",
                   doc_length(answer->rows) ? "contended" : judge_silence(answer, &evidence->counts, lack));
    doc_set_double(answer->doc, "share", share);
    if (limit >= 0)
        set_gate(plan, limit, lack);
    ANSWER_COLUMNS(answer, {"kind"}, {"method"}, {"watched"}, {"address"}, {"lines"}, {"symbol"}, {"mapping"},
                   {"mapping_offset"}, {"pids"}, {"share"}, {"stall_ns"}, {"samples"}, {"pairs"}, {"hitm"}, {"loads"},
                   {"stores"}, {"advice"}, {"accesses"});
    return 0;
}

bool contention_is_settled(const struct answer *answer) {
    return doc_is(answer->doc, "verdict", "contended") || doc_is(answer->doc, "verdict", "none found");
}
