#include "report/report_parts.h"

#include "anomalies/anomalies.h"
#include "query/answer/cause_text.h"
#include "query/contention/contention_answer.h"
#include "query/findings/explain_answer.h"
#include "query/inspect/runs.h"
#include "query/sched/waits_answer.h"
#include "trend/trend.h"

enum {
    CAUSES_KEPT = 4,
    WAKERS_KEPT = 3,
    SERIES_KEPT = 4
};

static void keep_first(json_object *list, size_t count) {
    if (doc_length(list) > count)
        json_object_array_del_idx(list, count, doc_length(list) - count);
}

static void trim_explanation(json_object *doc) {
    for (size_t i = 0; i < doc_length(doc_get(doc, "rows")); i++) {
        json_object *row = doc_at(doc_get(doc, "rows"), i), *causes = doc_get(row, "causes");
        keep_first(causes, CAUSES_KEPT);
        for (size_t j = 0; j < doc_length(causes); j++) {
            g_autofree char *text = cause_text(doc_at(causes, j));
            doc_set_string(doc_at(causes, j), "words", text);
        }
        json_object_object_del(row, "threads");
        json_object_object_del(row, "more_threads");
        json_object_object_del(row, "pauses");
        json_object_object_del(row, "findings");
    }
}

static void trim_waits(json_object *doc) {
    for (size_t i = 0; i < doc_length(doc_get(doc, "rows")); i++) {
        json_object *row = doc_at(doc_get(doc, "rows"), i);
        json_object_object_del(row, "tids");
        keep_first(doc_get(row, "wakers"), WAKERS_KEPT);
        for (size_t j = 0; j < doc_length(doc_get(row, "longest")); j++)
            json_object_object_del(doc_at(doc_get(row, "longest"), j), "waker_stack");
    }
}

static void trim_trend(json_object *doc) {
    json_object *series = doc_get(doc, "series");
    for (size_t i = doc_length(series); i-- > 0;)
        if (doc_is(doc_at(series, i), "kind", "function"))
            json_object_array_del_idx(series, i, 1);
    keep_first(series, SERIES_KEPT);
}

/* These narrow a part's request, and return whether the part applies. */

static bool has_wall_time(const struct query_plan *plan, struct request *request) {
    (void)request;
    return !plan->rollup_ranges->len;
}

static bool has_history(const struct query_plan *plan, struct request *request) {
    request->selection.since_ns =
        request->selection.since_ns == INT64_MIN ? plan->start_ns : request->selection.since_ns;
    request->buckets = (struct time_buckets){0};
    request->is_raw_only = false;
    return !plan->run && plan->start_ns < plan->end_ns;
}

static bool has_trend(const struct query_plan *plan, struct request *request) {
    const char *name = plan->run ? doc_string(plan->run->doc, "name") : NULL;
    request->selection = request_of(request->store).selection;
    request->buckets = (struct time_buckets){0};
    request->trend.name = name;
    g_autoptr(GArray) ids = run_list(plan->store);
    return name && ids->len > 1;
}

static const struct report_part {
    const char *name;
    analysis *analyse;
    size_t rows_max;
    void (*trim)(json_object *doc);
    bool (*applies)(const struct query_plan *plan, struct request *request);
    bool is_of_history; /* it runs first and alone, which bounds memory, and its notes are not about the selection */
} all_parts[] = {{"anomalies", query_anomalies, 100, NULL, has_history, true},
                 {"trend", query_trend, 50, trim_trend, has_trend, true},
                 {"explain", query_explain, 1000, trim_explanation, has_wall_time},
                 {"waits", query_waits, 300, trim_waits},
                 {"contention", query_contention, 50},
                 {"runs", query_runs, 1}};

struct analysis_job {
    const struct report_part *part;
    struct request request;
    struct answer *answer;
    GError *failure;
    GThread *thread;
};

struct report_parts {
    struct analysis_job jobs[G_N_ELEMENTS(all_parts)];
};

static void *run_job(void *pointer) {
    struct analysis_job *job = pointer;
    job->part->analyse(&job->request, job->answer, &job->failure);
    return NULL;
}

struct report_parts *report_parts_start(const struct request *request, const struct query_plan *plan,
                                        struct time_buckets buckets) {
    struct report_parts *parts = g_new0(struct report_parts, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(all_parts); i++) {
        struct analysis_job *job = &parts->jobs[i];
        *job = (struct analysis_job){&all_parts[i], *request};
        job->request.buckets = buckets;
        job->request.is_raw_only = !plan->run && !plan->rollup_ranges->len;
        job->request.prefers_summary = plan->has_summary;
        if (job->part->applies && !job->part->applies(plan, &job->request))
            continue;
        job->answer = answer_new();
        job->answer->progress = plan->answer->progress;
        job->answer->wants_few_threads = true;
        if (job->part->is_of_history)
            run_job(job);
        else
            job->thread = g_thread_new(job->part->name, run_job, job);
    }
    return parts;
}

/* A failed analysis is recorded in the data, and does not fail the report. */
static void finish_job(struct analysis_job *job, struct answer *answer, json_object *recording) {
    if (job->thread)
        g_thread_join(job->thread);
    json_object *doc = job->answer->doc, *notes = doc_get(job->answer->quality, "notes");
    doc_set_int(doc, "row_count", (int64_t)doc_length(job->answer->rows));
    keep_first(job->answer->rows, job->part->rows_max);
    if (job->part->trim)
        job->part->trim(doc);
    for (size_t i = 0; !job->part->is_of_history && doc_int(answer->quality, "samples") && i < doc_length(notes); i++)
        if (!answer_has_note(answer, json_object_get_string(doc_at(notes, i))))
            answer_note(answer, "for %s, %s", job->part->name, json_object_get_string(doc_at(notes, i)));
    doc_set_string(doc, "failure", job->failure ? job->failure->message : NULL);
    json_object_object_del(job->answer->quality, "gaps");
    doc_set(recording, job->part->name, json_object_get(doc));
    g_clear_error(&job->failure);
    answer_free(job->answer);
}

void report_parts_finish(struct report_parts *parts, struct answer *answer, json_object *recording) {
    for (size_t i = 0; i < G_N_ELEMENTS(all_parts); i++)
        if (parts->jobs[i].answer)
            finish_job(&parts->jobs[i], answer, recording);
    g_free(parts);
}
