/* Fills measurements from a run's file, its scheduler records and its samples. */
#include <math.h>

#include "base/error.h"
#include "base/order.h"
#include "compare/load_functions.h"
#include "query/contention/advice.h"
#include "query/contention/contention.h"
#include "query/inspect/runs.h"
#include "query/plan/marks.h"
#include "query/plan/plan_open.h"
#include "query/plan/plan_run.h"
#include "query/sched/earlier_runs.h"
#include "query/sched/explain.h"
#include "query/sched/noise_verdict.h"

/* Sets a metric's value in an iteration. It is NaN if the command failed, since that has not done its work. */
static struct metric *set_value(struct measurements *measurements, enum metric_kind kind, const char *name,
                                const char *unit, unsigned iteration, double value) {
    struct metric *metric =
        measurements_add(measurements, &(struct metric){kind, (char *)name, (char *)unit, .worse = 1,
                                                        .resolution = kind == METRIC_COUNTER});
    metric->values[iteration] = measurements->iterations[iteration].exit_code ? (double)NAN : value;
    return metric;
}

/* Reads the scores of one benchmark, or all if that is NULL. */
static void read_scores(struct measurements *measurements, unsigned iteration, json_object *scores,
                        const char *benchmark) {
    for (size_t i = 0; i < doc_length(scores); i++) {
        json_object *score = doc_at(scores, i), *values = doc_get(score, "values");
        const char *better = doc_string(score, "better");
        if (!doc_string(score, "name") || !doc_string(score, "unit") ||
            (benchmark && !doc_is(score, "name", benchmark)))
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
    read_scores(measurements, 0, scores, NULL);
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
    bool has_benchmarks = marks_are_benchmarks(iteration); /* whose scores are their times per operation */
    int64_t wall_ns = wall_time_of(plan, iteration),
            ops = has_benchmarks ? 0 : marks_ops(iteration, plan->selection.phase);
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
    if ((!plan->selection.phase || marks_have_benchmarks(plan->iterations)) && !run_has_stale_results(iteration))
        read_scores(measurements, index, doc_get(iteration, "scores"), plan->selection.phase);
    if (!counters || plan->selection.phase || doc_get(plan->run->doc, "also") || doc_bool(iteration, "delayed"))
        return;
    json_object_object_foreach (counters, event, value) {
        bool is_time = g_str_has_suffix(event, "-clock") || g_str_has_suffix(event, "-time");
        if (value)
            set_value(measurements, is_time ? METRIC_TIME : METRIC_COUNTER,
                      g_str_equal(event, "task-clock") ? "CPU time" : event, is_time ? "ns" : "", index,
                      json_object_get_double(value));
    }
}

/* The fraction of the time lost to outside causes that was due to CPU quota throttling. */
static double throttled_fraction(const GArray *causes) {
    double throttled_ns = 0, outside_ns = 0;
    for (const struct cause *cause = (const void *)causes->data, *end = cause + causes->len; cause < end; cause++) {
        outside_ns += cause_is_outside(cause->kind) ? (double)cause->lost_ns : 0;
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
    facts->neighbour_share = iteration->neighbour_share;
    facts->neighbour = iteration->neighbour ? g_intern_string(iteration->neighbour->info->process_comm
                                                                  ?: iteration->neighbour->info->comm)
                                            : NULL;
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
    double collecting_ns = 0;
    for (unsigned i = 0; i < iteration->span->causes->len; i++) {
        const struct cause *pause = &g_array_index(iteration->span->causes, struct cause, i);
        collecting_ns += pause->kind == CAUSE_GC ? (double)pause->lost_ns : 0;
    }
    if (collecting_ns > 0)
        set_value(measurements, METRIC_TIME, "garbage collection", "ns", index, collecting_ns);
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

static json_object *describe_selection(const struct selection *selection, json_object *also) {
    json_object *flags = json_object_new_object();
    g_autofree char *cpus = selection->cpus ? idset_format(selection->cpus) : NULL;
    doc_set_string(flags, "phase", selection->phase);
    doc_set_string(flags, "cpu", cpus);
    doc_set_string(flags, "comm", selection->comm);
    doc_set_string(flags, "cgroup", selection->cgroup);
    doc_set_bool(flags, "pid", selection->pids);
    doc_set_bool(flags, "tid", selection->tids);
    doc_set_bool(flags, "all-tasks", selection->all_tasks);
    doc_set_bool(flags, "also-pid", doc_get(also, "pid"));
    doc_set_string(flags, "also-comm", doc_string(also, "comm"));
    doc_set_string(flags, "also-cgroup", doc_string(also, "cgroup"));
    return flags;
}

int measurements_read(const struct request *request, bool brief, struct measurements **ret_measurements,
                      GError **error) {
    struct request query = *request;
    query.by_iteration = query.explain.is_baseline = true;
    g_autoptr(answer) profile = answer_new();
    g_autoptr(query_plan) plan = NULL;
    g_autoptr(answer) runs = answer_new();
    struct request sliced = query;
    sliced.omits_warmup = sliced.by_slice = !brief;
    int r = plan_open_with_rollups(&sliced, RING_BIT(RING_SAMPLES), rollup_needs_of_profile(0), profile, &plan, error);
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
    measurements->selection = describe_selection(&plan->selection, doc_get(plan->run->doc, "also"));
    if (run_is_timed(plan->run))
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
        r = measurements_read_functions(measurements, &query, plan, error);
        if (r != 0)
            return r;
        read_contention(measurements, &query);
    }
    *ret_measurements = g_steal_pointer(&measurements);
    return 0;
}
