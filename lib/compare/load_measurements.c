/* Fills measurements from a run's file, its scheduler records and its samples. */
#include <math.h>

#include "base/error.h"
#include "base/order.h"
#include "base/u128_map.h"
#include "compare/measurements.h"
#include "compare/stable_name.h"
#include "query/contention/advice.h"
#include "query/contention/contention.h"
#include "query/inspect/runs.h"
#include "query/plan/marks.h"
#include "query/plan/plan_open.h"
#include "query/plan/plan_run.h"
#include "query/profile/stack_aggregate.h"
#include "query/sched/explain.h"
#include "query/sched/noise_verdict.h"

/* An iteration's profile is used if sampling was throttled for at most one part in this many. */
enum {
    THROTTLED_ONE_IN = 4
};

/* Sets a metric's value in an iteration. It is NaN if the command failed, since that has not done its work. */
static struct metric *set_value(struct measurements *measurements, enum metric_kind kind, const char *name,
                                const char *unit, unsigned iteration, double value) {
    struct metric *metric =
        measurements_add(measurements, &(struct metric){kind, (char *)name, (char *)unit, .worse = 1,
                                                        .resolution = kind == METRIC_COUNTER});
    metric->values[iteration] = measurements->iterations[iteration].exit_code ? (double)NAN : value;
    return metric;
}

static void read_scores(struct measurements *measurements, unsigned iteration, json_object *scores) {
    for (size_t i = 0; i < doc_length(scores); i++) {
        json_object *score = doc_at(scores, i), *values = doc_get(score, "values");
        const char *better = doc_string(score, "better");
        if (!doc_string(score, "name") || !doc_string(score, "unit"))
            continue;
        struct metric *metric = measurements_add(
            measurements, &(struct metric){METRIC_SCORE, (char *)doc_string(score, "name"),
                                           (char *)doc_string(score, "unit"), (char *)doc_string(score, "harness"),
                                           .worse = !better                         ? 0
                                                    : g_str_equal(better, "higher") ? -1
                                                                                    : 1});
        metric->full_name = metric->full_name ?: g_strdup(doc_string(score, "full_name"));
        metric->values[iteration] = doc_length(values) ? 0 : (double)NAN;
        metric->work += doc_double(score, "work");
        for (size_t j = 0; j < doc_length(values); j++) {
            double value = json_object_get_double(doc_at(values, j));
            g_array_append_val(metric->repeats, value);
            metric->values[iteration] += value / (double)doc_length(values);
        }
    }
}

struct measurements *measurements_of_file(const char *path, json_object *scores, const char *remark) {
    struct measurements *measurements = measurements_new(1);
    measurements->is_file = measurements->iterations[0].unjudged = true;
    measurements->has_results_note = remark;
    measurements->run = json_object_new_object();
    doc_set_string(measurements->run, "name", path);
    if (remark)
        answer_note(measurements->profile, "%s", remark);
    read_scores(measurements, 0, scores);
    return measurements;
}

static int64_t wall_time_of(const struct query_plan *plan, json_object *iteration) {
    int64_t ns = plan->selection.phase ? 0 : doc_int(iteration, "end_ns") - doc_int(iteration, "start_ns");
    for (size_t i = 0; plan->selection.phase && i < marks_interval_count(iteration); i++) {
        struct phase_interval interval = marks_interval(iteration, i);
        ns += g_strcmp0(interval.name, plan->selection.phase) == 0 ? interval.to_ns - interval.from_ns : 0;
    }
    return ns;
}

/* Reads what the run's own file holds, which outlives the rings. */
static void read_iteration(struct measurements *measurements, const struct query_plan *plan, unsigned index) {
    json_object *iteration = doc_at(plan->iterations, index), *summary = doc_get(measurements->run, "summary");
    json_object *counters = doc_get(doc_at(doc_get(summary, "iterations"), index), "counters");
    json_object *verdict = doc_at(doc_get(summary, "verdicts"), index);
    bool is_judged = doc_is(verdict, "verdict", "quiet") || doc_is(verdict, "verdict", "disturbed");
    int64_t wall_ns = wall_time_of(plan, iteration), ops = marks_ops(iteration, plan->selection.phase);
    measurements->iterations[index] = (struct iteration_facts){
        wall_ns, doc_double(verdict, "noise_share"), (int)doc_int(iteration, "exit_code"),
        .disturbed = is_judged && doc_double(verdict, "noise_share") > VERDICT_MAX_NOISE, .unjudged = !is_judged};
    bool lost_marks = doc_int(doc_get(iteration, "marks"), "lost") > 0;
    bool has_wall = wall_ns && !(lost_marks && plan->selection.phase);
    measurements->lacks_marks |=
        lost_marks && (plan->selection.phase || ops || marks_ops(doc_at(plan->iterations, 0), NULL));
    set_value(measurements, METRIC_WALL, "wall time", "ns", index, has_wall ? (double)wall_ns : (double)NAN);
    if (ops && !lost_marks)
        set_value(measurements, METRIC_PER_OP, "time per operation", "ns", index, (double)wall_ns / (double)ops)
            ->work += (double)ops;
    read_scores(measurements, index,
                plan->selection.phase || run_has_stale_results(iteration) ? NULL : doc_get(iteration, "scores"));
    if (!counters || plan->selection.phase || doc_bool(iteration, "delayed"))
        return;
    json_object_object_foreach (counters, event, value) {
        bool is_time = g_str_has_suffix(event, "-clock") || g_str_has_suffix(event, "-time");
        if (value)
            set_value(measurements, is_time ? METRIC_TIME : METRIC_COUNTER,
                      g_str_equal(event, "task-clock") ? "CPU time" : event, is_time ? "ns" : "", index,
                      json_object_get_double(value));
    }
}

/* Adds up the throttles of each CPU in an iteration. Returns false if it has other gaps, or too many. */
static bool sum_throttles(const GArray *gaps, int64_t from_ns, int64_t to_ns, unsigned iteration,
                          struct u128_map *throttled_us) {
    for (const struct gap *gap = (const void *)gaps->data, *end = gap + gaps->len; gap < end; gap++) {
        if (gap->start_ns >= to_ns || gap->end_ns <= from_ns)
            continue;
        uint32_t *us = u128_map_at(throttled_us, gap->cpu, iteration);
        *us += (uint32_t)((MIN(gap->end_ns, to_ns) - MAX(gap->start_ns, from_ns)) / NS_PER_US);
        if (!gap_is_throttle(gap) || *us * NS_PER_US * THROTTLED_ONE_IN > to_ns - from_ns)
            return false;
    }
    return true;
}

/* The fraction of the time lost to outside causes that was due to CPU quota throttling. */
static double throttled_fraction(const GArray *causes) {
    double throttled_ns = 0, outside_ns = 0;
    for (const struct cause *cause = (const void *)causes->data, *end = cause + causes->len; cause < end; cause++) {
        outside_ns += cause->kind < CAUSE_OUTSIDE_COUNT ? (double)cause->lost_ns : 0;
        throttled_ns += cause->kind == CAUSE_THROTTLED ? (double)cause->lost_ns : 0;
    }
    return throttled_ns / MAX(outside_ns, 1);
}

static void read_explained(struct measurements *measurements, const struct explained_iteration *iteration,
                           bool has_counters) {
    unsigned index = iteration->number - 1;
    struct iteration_facts *facts = &measurements->iterations[index];
    if (!iteration->reason) {
        facts->unjudged = false;
        facts->disturbed = iteration->verdict == VERDICT_DISTURBED;
        facts->noise_share = iteration->noise_share;
        facts->throttled_share = facts->noise_share * throttled_fraction(iteration->span->causes);
    }
    const struct cause *cause = iteration_span_outside_cause(iteration->span);
    const char *who = cause ? cause_holder_name(cause) ?: cause->name : NULL;
    facts->cause = cause ? g_strconcat(cause_kind_name(cause->kind), who ? " by " : NULL, who, NULL) : NULL;
    if (!iteration->is_complete)
        return;
    const int64_t *ns = iteration->total.ns;
    if (!has_counters)
        set_value(measurements, METRIC_TIME, "CPU time", "ns", index,
                  (double)(ns[TIME_RUNNING] + ns[TIME_INTERRUPTED]));
    set_value(measurements, METRIC_TIME, "waiting for a core", "ns", index, (double)ns[TIME_WAITING]);
    set_value(measurements, METRIC_TIME, "blocked", "ns", index, (double)ns[TIME_BLOCKED]);
    set_value(measurements, METRIC_COUNTER, "cpu-migrations", "", index, (double)iteration->total.migrations);
}

static void read_explanation(struct measurements *measurements, const struct request *request) {
    g_autoptr(answer) quality = answer_new();
    g_autoptr(explanation) explanation = NULL;
    bool has_counters =
        measurements_find(measurements, &(struct metric){METRIC_TIME, (char *)"CPU time", (char *)"ns"});
    int r = explain_analyze(request, quality, &explanation, NULL);
    answer_take_notes(measurements->profile, quality);
    if (r != 0)
        return;
    FOR_EACH_ITERATION (iteration, explanation->iterations)
        if (iteration->number >= 1 && iteration->number <= measurements->count)
            read_explained(measurements, iteration, has_counters);
    if (explanation->plan->gaps->len)
        answer_note(measurements->profile, "some scheduler events are missing; 'ringside explain' says which");
}

/* A function's sampled time on one CPU in one iteration. */
struct sampled_time {
    struct metric *metric;
    uint32_t cpu, iteration;
    int64_t ns;
};

struct profile_loader {
    struct measurements *measurements;
    const struct query_plan *plan;
    GHashTable *by_location;
    GArray *times;
    struct u128_map time_numbers;
};

/* A function's metric, keyed by a name that is stable across builds: without its address, its binary's name or the
 * compiler's numbering. */
static struct metric *metric_of(const struct profile_loader *loader, const struct source_location *location) {
    struct metric *metric = g_hash_table_lookup(loader->by_location, location);
    if (metric)
        return metric;
    const char *versions = strstr(location->module, ".so");
    g_autofree char *name =
        location->named ? stable_name(location->function)
        : versions ? g_strdup_printf(UNNAMED_PREFIX "%.*s.so]", (int)(versions - location->module), location->module)
                   : g_strdup_printf(UNNAMED_PREFIX "%s]", location->is_library ? location->module : "the program");
    metric = measurements_add(loader->measurements,
                              &(struct metric){METRIC_FUNCTION, name, (char *)"ns", (char *)location->module, 1});
    metric->full_name = metric->full_name ?: location->full_name ? stable_name(location->full_name) : NULL;
    g_hash_table_insert(loader->by_location, (void *)location, metric);
    return metric;
}

static void add_stack(void *context, const struct stack_totals *totals) {
    struct profile_loader *loader = context;
    struct metric *metric = metric_of(loader, totals->locations[0]);
    struct sampled_time time = {metric, totals->cpu, plan_run_iteration_at(loader->plan, totals->time_ns)};
    uint32_t *number = u128_map_at(&loader->time_numbers, (uintptr_t)metric, (uint64_t)time.cpu << 32 | time.iteration);
    *number = *number ?: g_array_append_val(loader->times, time)->len;
    g_array_index(loader->times, struct sampled_time, *number - 1).ns += totals->weight_ns;
    metric->resolution = MAX(metric->resolution, (double)totals->weight_ns / (double)totals->samples);
    row_add(loader->measurements->profile->quality, "samples", totals->samples);
}

/* Throttling starts after a fixed number of samples whatever code runs, so all functions are scaled up equally. */
static void add_times(struct measurements *measurements, const struct query_plan *plan, const GArray *times) {
    struct u128_map throttled_us = {0};
    int64_t shift_ns = plan_run_shift(plan);
    for (unsigned i = 0; i < measurements->count; i++) {
        json_object *iteration = doc_at(plan->iterations, i);
        measurements->iterations[i].lacks_samples =
            !sum_throttles(plan->gaps, doc_int(iteration, "start_ns") + shift_ns,
                           doc_int(iteration, "end_ns") + shift_ns, i, &throttled_us);
    }
    for (const struct sampled_time *time = (const void *)times->data, *end = time + times->len; time < end; time++) {
        double wall_ns = (double)MAX(measurements->iterations[time->iteration].wall_ns, 1);
        double throttled = (double)(u128_map_get(&throttled_us, time->cpu, time->iteration) * NS_PER_US) / wall_ns;
        time->metric->values[time->iteration] += (double)time->ns / (1 - MIN(throttled, 1.0 / THROTTLED_ONE_IN));
    }
    u128_map_clear(&throttled_us);
}

static int read_profile(struct measurements *measurements, const struct request *request, struct query_plan *plan,
                        GError **error) {
    g_autoptr(symbolizer) symbolizer = NULL;
    int r = symbolizer_new(request, SYMBOLIZE_SYMBOLS, plan->store, plan->answer, &symbolizer, error);
    if (r != 0)
        return r;
    g_autoptr(GHashTable) by_location = g_hash_table_new(NULL, NULL);
    unsigned first = measurements->metrics->len;
    g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(struct sampled_time));
    struct profile_loader loader = {measurements, plan, by_location, times};
    stack_aggregate(plan, symbolizer, add_stack, &loader);
    u128_map_clear(&loader.time_numbers);
    plan_finish(plan);
    add_times(measurements, plan, times);
    bool has_samples = measurements->metrics->len > first;
    for (unsigned i = 0; i < measurements->count; i++)
        for (unsigned j = first; measurements->iterations[i].lacks_samples && j < measurements->metrics->len; j++)
            ((struct metric *)measurements->metrics->pdata[j])->values[i] = NAN;
    measurements->is_complete[METRIC_FUNCTION] = has_samples || !plan->gaps->len;
    return 0;
}

/* Addresses differ between executions, so a line is named by its variable, or else by the function that uses it
 * most. */
static char *name_line(const struct candidate_line *line) {
    if (advice_main_access(line)->variable)
        return g_strconcat("contention on ", advice_main_access(line)->variable, NULL);
    const struct access *most = line->accesses->pdata[0];
    for (unsigned i = 1; i < line->accesses->len; i++) {
        const struct access *access = line->accesses->pdata[i];
        if ((ORDER_OF(most->stall_ns, access->stall_ns)
                 ?: g_strcmp0(access->location->function, most->location->function)) < 0)
            most = access;
    }
    return g_strconcat("contention in ", most->location->function, NULL);
}

static void read_contention(struct measurements *measurements, const struct request *request) {
    g_autoptr(answer) unused = answer_new();
    g_autoptr(contention_result) result = NULL;
    /* A summary does not say in which iterations a line was contended. */
    if (contention_analyze(request, unused, &result, NULL) != 0 || result->plan->has_summary)
        return;
    measurements->is_complete[METRIC_LINE] = contention_is_conclusive(result);
    int64_t shift_ns = plan_run_shift(result->plan);
    for (unsigned i = 0; i < result->lines->len; i++) {
        const struct candidate_line *line = g_array_index(result->lines, struct contended_line, i).evidence;
        g_autofree char *name = name_line(line);
        struct metric *metric =
            measurements_add(measurements, &(struct metric){METRIC_LINE, name, (char *)"ns", .worse = 1});
        for (unsigned j = 0; j < line->line_samples[METHOD_TIMER]->len; j++) {
            const struct line_sample *sample = &g_array_index(line->line_samples[METHOD_TIMER], struct line_sample, j);
            unsigned iteration = plan_run_iteration_at(result->plan, sample->time_ns - shift_ns);
            if (sample->stalled && iteration < measurements->count)
                metric->values[iteration] += (double)sample->period_ns;
        }
    }
}

static json_object *describe_selection(const struct selection *selection) {
    json_object *flags = json_object_new_object();
    g_autofree char *cpus = selection->cpus ? idset_format(selection->cpus) : NULL;
    doc_set_string(flags, "phase", selection->phase);
    doc_set_string(flags, "cpu", cpus);
    doc_set_string(flags, "comm", selection->comm);
    doc_set_string(flags, "cgroup", selection->cgroup);
    doc_set_bool(flags, "pid", selection->pids);
    doc_set_bool(flags, "tid", selection->tids);
    doc_set_bool(flags, "all-tasks", selection->all_tasks);
    return flags;
}

int measurements_read(const struct request *request, bool brief, struct measurements **ret_measurements,
                      GError **error) {
    struct request query = *request;
    query.by_iteration = query.skips_outlier_profiles = true;
    g_autoptr(answer) profile = answer_new();
    g_autoptr(query_plan) plan = NULL;
    g_autoptr(answer) runs = answer_new();
    int r = plan_open_with_rollups(&query, RING_BIT(RING_SAMPLES), rollup_needs_of_profile(0), profile, &plan, error);
    if (r != 0)
        return r;
    if (!plan->run)
        return error_set(error, ESRCH, "%s was not saved from one run; save it with --run", plan->store->path);
    r = query_runs(&query, runs, error);
    if (r != 0)
        return r;
    if (plan->selection.iteration || plan->selection.since_ns != INT64_MIN || plan->selection.until_ns != INT64_MAX)
        return error_set(error, ESRCH, "%s was saved from a part of a run; save the whole run", plan->store->path);
    g_autoptr(measurements) measurements = measurements_new((unsigned)doc_length(plan->iterations));
    answer_free(measurements->profile);
    measurements->profile = g_steal_pointer(&profile);
    measurements->run = json_object_get(doc_at(runs->rows, 0));
    measurements->selection = describe_selection(&plan->selection);
    if (doc_bool(plan->run->doc, "window") || doc_get(plan->run->doc, "import"))
        answer_note(
            measurements->profile,
            "a timed run or an import is one iteration that lasts as long as the recording, so it gives no verdict");
    measurements->looks = (unsigned)CLAMP(doc_int(plan->run->doc, "looks"), 0, UINT16_MAX);
    measurements->pairing = json_object_get(doc_get(plan->run->doc, "pairing"));
    for (unsigned i = 0; i < measurements->count; i++) {
        read_iteration(measurements, plan, i);
        const char *note = doc_string(doc_at(plan->iterations, i), "results_note");
        bool is_stale = run_has_stale_results(doc_at(plan->iterations, i));
        measurements->has_stale_results |= is_stale;
        measurements->has_results_note |= note && !is_stale;
        if (note)
            answer_note(measurements->profile, "%s", note);
    }
    read_explanation(measurements, &query);
    if (!brief && measurements->count) {
        r = read_profile(measurements, &query, plan, error);
        if (r != 0)
            return r;
        read_contention(measurements, &query);
    }
    *ret_measurements = g_steal_pointer(&measurements);
    return 0;
}
