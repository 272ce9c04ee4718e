/* Gathers a report's data: the timeline and the stacks, and the answers of other analyses, which run in parallel. */
#include "query/answer/cause_text.h"
#include "query/contention/contention_answer.h"
#include "query/findings/explain_answer.h"
#include "query/inspect/runs.h"
#include "query/plan/plan_open.h"
#include "query/sched/waits_answer.h"
#include "report/cpu_tracks.h"
#include "report/report.h"
#include "report/stacks.h"

enum {
    BUCKET_COUNT = 256,
    CAUSES_KEPT = 4
};

static void keep_first(json_object *list, size_t count) {
    if (doc_length(list) > count)
        json_object_array_del_idx(list, count, doc_length(list) - count);
}

static void add_cause_text(json_object *cause) {
    g_autofree char *text = cause_text(cause);
    doc_set_string(cause, "words", text);
}

static void trim_iteration(json_object *row) {
    json_object *causes = doc_get(row, "causes");
    keep_first(causes, CAUSES_KEPT);
    for (size_t i = 0; i < doc_length(causes); i++)
        add_cause_text(doc_at(causes, i));
    json_object_object_del(row, "threads");
    json_object_object_del(row, "more_threads");
    json_object_object_del(row, "pauses");
}

static void trim_wait(json_object *row) {
    json_object_object_del(row, "tids");
    keep_first(doc_get(row, "wakers"), 1);
}

static const struct report_part {
    const char *name;
    analysis *analyse;
    size_t rows_max;
    void (*trim)(json_object *row);
} parts[] = {{"explain", query_explain, 1000, trim_iteration},
             {"waits", query_waits, 300, trim_wait},
             {"contention", query_contention, 50},
             {"runs", query_runs, 1}};

struct analysis_job {
    const struct report_part *part;
    struct request request;
    struct answer *answer;
    GError *failure;
    GThread *thread;
};

static void *run_job(void *pointer) {
    struct analysis_job *job = pointer;
    job->part->analyse(&job->request, job->answer, &job->failure);
    return NULL;
}

/* A failed analysis is recorded in the data, and does not fail the report. */
static void finish_job(struct analysis_job *job, struct answer *answer, json_object *recording) {
    g_thread_join(job->thread);
    json_object *doc = job->answer->doc, *rows = job->answer->rows;
    json_object *notes = doc_get(job->answer->quality, "notes");
    doc_set_int(doc, "row_count", (int64_t)doc_length(rows));
    keep_first(rows, job->part->rows_max);
    for (size_t i = 0; job->part->trim && i < doc_length(rows); i++)
        job->part->trim(doc_at(rows, i));
    for (size_t i = 0; doc_int(answer->quality, "samples") && i < doc_length(notes); i++)
        if (!answer_has_note(answer, json_object_get_string(doc_at(notes, i))))
            answer_note(answer, "for %s, %s", job->part->name, json_object_get_string(doc_at(notes, i)));
    doc_set_string(doc, "failure", job->failure ? job->failure->message : NULL);
    json_object_object_del(job->answer->quality, "gaps");
    doc_set(recording, job->part->name, json_object_get(doc));
    g_clear_error(&job->failure);
    answer_free(job->answer);
}

static void describe_run(const struct query_plan *plan, json_object *recording) {
    json_object *run = plan->run ? doc_at(doc_get(doc_get(recording, "runs"), "rows"), 0) : NULL;
    if (run)
        json_object_object_del(run, "summary");
    doc_set(recording, "run", json_object_get(run));
    json_object_object_del(recording, "runs");
}

/* The selection's filters other than run and time, as they were typed. */
static void describe_filters(const struct selection *selection, json_object *list) {
    static const char *const keys[] = {"cpu", "only-shards", "only-threads", "pid", "comm", "cgroup"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_autofree char *flag = g_strconcat("--", keys[i], " ", selection_flag(selection, keys[i]), NULL);
        if (selection_flag(selection, keys[i]))
            json_object_array_add(list, json_object_new_string(flag));
    }
}

int report_gather(const struct request *request, struct answer *answer, json_object **ret_recording, GError **error) {
    g_autoptr(query_plan) plan = NULL;
    g_autoptr(symbolizer) symbolizer = NULL;
    struct rollup_needs needs = {.reads_summary = true, .has_iterations = true};
    int r = plan_open_with_rollups(request, RING_BIT(RING_SAMPLES) | RING_BIT(RING_SCHED), needs, answer, &plan, error);
    r = r ?: symbolizer_new(request, SYMBOLIZE_LINES, plan->store, answer, &symbolizer, error);
    if (r != 0)
        return r;
    struct time_buckets buckets = time_buckets_over(plan->start_ns, plan->end_ns, BUCKET_COUNT);
    struct analysis_job jobs[G_N_ELEMENTS(parts)];
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        jobs[i] = (struct analysis_job){&parts[i], *request, answer_new()};
        jobs[i].answer->progress = answer->progress;
        jobs[i].request.buckets = buckets;
        jobs[i].request.is_raw_only = !plan->run;
        jobs[i].request.prefers_summary = plan->has_summary;
        jobs[i].answer->wants_few_threads = true;
        jobs[i].thread = g_thread_new(parts[i].name, run_job, &jobs[i]);
    }

    json_object *recording = json_object_new_object();
    struct packed_tables tables = tables_begin(recording);
    g_autoptr(embedded_sources) embedded = embedded_sources_new();
    stacks_gather(plan, symbolizer, &tables, embedded, recording);
    cpu_tracks_gather(plan, &tables, recording);
    cpu_tracks_add_runtime(plan, request, &tables, recording);
    tables_finish(&tables, recording);
    plan_finish(plan);
    if (!request->no_source)
        embedded_sources_describe(embedded, source_policy_of(request), doc_add_list(recording, "sources"));
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        finish_job(&jobs[i], answer, recording);

    describe_run(plan, recording);
    describe_filters(&plan->selection, doc_add_list(recording, "filters"));
    doc_set_int(recording, "version", REPORT_DATA_VERSION);
    doc_set_int(recording, "cell_ns", buckets.bucket_ns);
    doc_set_bool(recording, "filters_tasks", plan->filters_tasks);
    doc_set(recording, "window", json_object_get(answer->window));
    doc_set(recording, "quality", json_object_get(answer->quality));
    *ret_recording = recording;
    return 0;
}
