#include "query/findings/explain_answer.h"
#include "query/findings/finding_text.h"
#include "query/plan/grouping.h"
#include "query/plan/plan_run.h"
#include "query/sched/noise_verdict.h"
#include "query/symbolize/symbolizer.h"

#include <math.h>

enum {
    FEW_THREADS = 20
};

static const char *const time_keys[TIME_KIND_COUNT] = {"running_ns", "waiting_ns", "blocked_ns", "interrupted_ns",
                                                       "stolen_ns"};

static void describe_cause(const struct time_accounting *accounting, const struct cause *cause, json_object *row) {
    const struct task_info *task = cause->holder ? cause->holder->info : NULL;
    const struct task_ref *parent =
        task && task->ppid ? g_hash_table_lookup(accounting->processes, GUINT_TO_POINTER(task->ppid)) : NULL;
    doc_set_string(row, "kind", cause_kind_name(cause->kind));
    doc_set_string(row, "comm", cause_holder_name(cause));
    row_set_id(row, "pid", task, task ? task->pid : 0);
    row_set_id(row, "parent_pid", task, task ? task->ppid : 0);
    doc_set_string(row, "parent_comm", parent ? parent->info->process_comm ?: parent->info->comm : NULL);
    doc_set_string(row, "name", cause->name);
    row_set_if(row, "cpu", cause->kind < CAUSE_GC, cause->cpu);
    doc_set_bool(row, "outside", cause_is_outside(cause->kind));
}

static json_object *describe_loss(const struct time_accounting *accounting, const struct cause *cause) {
    json_object *entry = json_object_new_object();
    describe_cause(accounting, cause, entry);
    doc_set_int(entry, "lost_ns", cause->lost_ns);
    return entry;
}

static void describe_times(const struct thread_times *times, json_object *row) {
    for (enum time_kind kind = 0; kind < TIME_KIND_COUNT; kind++)
        doc_set_int(row, time_keys[kind], times->ns[kind]);
}

static void describe_threads(const struct explained_iteration *iteration, unsigned most, json_object *row) {
    const GArray *all = iteration->span->threads;
    json_object *threads = doc_add_list(row, "threads");
    for (unsigned i = 0; i < MIN(all->len, most); i++) {
        const struct thread_times *times = &g_array_index(all, struct thread_times, i);
        json_object *thread = doc_append_map(threads);
        row_set_task(thread, times->ref->identities[IDENTITY_THREAD]->latest->info);
        describe_times(times, thread);
    }
    if (iteration->thread_count > doc_length(threads))
        doc_set_int(row, "more_threads", iteration->thread_count - (unsigned)doc_length(threads));
}

static void describe_pauses(const struct explanation *explanation, const struct iteration_span *span,
                            json_object *row) {
    json_object *pauses = doc_add_list(row, "pauses");
    for (const struct pause *pause = span->pauses; pause < span->pauses + PAUSES_KEPT && pause->ref; pause++) {
        json_object *entry = doc_append_map(pauses);
        doc_set_int(entry, "time_ns", pause->start_ns - explanation->plan->start_ns);
        doc_set_int(entry, "duration_ns", pause->duration_ns);
        row_set_task(entry, pause->ref->info);
        describe_cause(explanation->accounting, &pause->cause, doc_add_map(entry, "cause"));
    }
}

static void describe_excess(const struct excess *excess, json_object *row) {
    doc_set_int(row, "median_ns", excess->median_ns);
    doc_set_bool(row, "outlier", excess->is_outlier);
    if (!excess->is_outlier)
        return;
    doc_set_int(row, "extra_blocked_ns", excess->blocked_ns);
    doc_set_int(row, "unexplained_ns", excess->unexplained_ns);
    if (!excess->has_profiles)
        return;
    if (excess->has_samples)
        doc_set_bool(row, "profile_changed", excess->has_changed);
    doc_set_string(row, "grown_function", excess->grown_function);
    row_set_if(row, "grown_ns", excess->grown_function, excess->grown_ns);
}

static void describe_iteration(const struct explanation *explanation, const struct explained_iteration *iteration,
                               unsigned most_threads, json_object *row) {
    const struct iteration_span *span = iteration->span;
    row_set_if(row, "iteration", iteration->number, iteration->number);
    doc_set_int(row, "wall_ns", iteration->wall_ns);
    doc_set_string(row, "verdict", verdict_name(iteration->verdict));
    if (iteration->is_cut)
        doc_set_bool(row, "cut", true);
    describe_threads(iteration, most_threads, row);
    describe_times(&iteration->total, row);
    doc_set_int(row, "migrations", iteration->total.migrations);
    json_object *causes = doc_add_list(row, "causes");
    int64_t overhead_ns = 0;
    for (const struct cause *cause = (const void *)span->causes->data, *end = cause + span->causes->len; cause < end;
         cause++) {
        json_object_array_add(causes, describe_loss(explanation->accounting, cause));
        overhead_ns += cause->kind == CAUSE_RINGSIDE || cause->kind == CAUSE_SAMPLER ? cause->lost_ns : 0;
    }
    doc_set_int(row, "overhead_ns", overhead_ns);
    doc_set_int(row, "noise_ns", iteration->noise_ns);
    doc_set_int(row, "inside_ns", iteration->inside_ns);
    doc_set_double(row, "noise_share", iteration->noise_share);
    describe_pauses(explanation, span, row);
    row_set_if(row, "sibling_busy_ns", iteration->sibling_busy_ns >= 0, iteration->sibling_busy_ns);
    if (iteration->has_leftovers)
        doc_set_bool(row, "has_leftovers", true);
    row_set_if(row, "page_faults", iteration->page_faults >= 0, iteration->page_faults);
    row_set_if(row, "major_faults", iteration->major_faults >= 0, iteration->major_faults);
    doc_set_bool(row, "complete", iteration->is_complete);
    doc_set_string(row, "reason", iteration->reason);
    if (iteration->excess.is_compared)
        describe_excess(&iteration->excess, row);
}

static void describe_finding(const struct finding *finding, int64_t start_ns, json_object *entry) {
    doc_set_string(entry, "kind", finding_kind_name(finding));
    doc_set_int(entry, "time_ns", finding->item.time_ns - start_ns);
    doc_set_int(entry, "lost_ns", llround(finding->lost_ns));
    doc_set_string(entry, "function", finding_function(finding));
    doc_set_string(entry, "object", finding->item.detail);
    row_set_line(entry, &(struct source_location){.file = finding_function(finding) ? finding->item.file : NULL,
                                                  .line = finding->item.line});
}

static void describe_diagnosis(const struct request *request, const struct explanation *explanation,
                               const struct diagnosis *diagnosis, struct answer *answer) {
    static const char *const baselines[] = {NULL, "iterations", "earlier runs", "the time before"},
                             *const confidences[] = {"possible", "likely", "measured"};
    int64_t start_ns = explanation->plan->start_ns;
    doc_set_string(answer->doc, "baseline", baselines[diagnosis->baseline]);
    doc_set_string(answer->doc, "partner", explanation->partner);
    json_object *findings = doc_add_list(answer->doc, "findings"), *breakdown = doc_add_list(answer->doc, "breakdown");
    FOR_EACH_FINDING (finding, diagnosis->findings) {
        json_object *entry = doc_append_map(findings);
        g_autofree char *text = finding_text(finding, diagnosis->baseline, start_ns),
                        *command = finding_command(finding, request, explanation);
        describe_finding(finding, start_ns, entry);
        doc_set_string(entry, "text", text);
        doc_set_string(entry, "command", command);
        doc_set_string(entry, "confidence", confidences[finding->confidence]);
        row_set_if(entry, "iteration", finding->iteration, finding->iteration);
    }
    FOR_EACH_FINDING (finding, diagnosis->breakdown) {
        json_object *entry = doc_append_map(breakdown);
        g_autofree char *text = finding_phrase(finding);
        describe_finding(finding, start_ns, entry);
        doc_set_string(entry, "text", text);
    }
    for (size_t i = 0; i < doc_length(answer->rows); i++) {
        json_object *row = doc_at(answer->rows, i), *own = doc_add_list(row, "findings");
        for (size_t j = 0; j < doc_length(findings); j++)
            if (doc_length(answer->rows) == 1 || doc_int(doc_at(findings, j), "iteration") == doc_int(row, "iteration"))
                json_object_array_add(own, json_object_get(doc_at(findings, j)));
    }
}

static void describe_gate(const struct explanation *explanation, json_object *doc) {
    const char *reason = explanation->iterations->len ? NULL : "nothing of the selection was recorded";
    FOR_EACH_ITERATION (iteration, explanation->iterations)
        reason = reason ?: iteration->reason;
    bool is_failed = explanation->verdict == VERDICT_DISTURBED;
    doc_set_bool(doc, "gate_failed", is_failed);
    doc_set_string(doc, "gate_reason", is_failed ? NULL : reason ?: plan_run_why_unfinished(explanation->plan));
}

static void describe_explanation(const struct explanation *explanation, struct answer *answer) {
    if (explanation->subject) {
        json_object *subject = doc_add_map(answer->doc, "subject");
        doc_set_int(subject, "pid", explanation->subject->ids[0]);
        doc_set_string(subject, "comm", explanation->subject_comm);
    }
    FOR_EACH_ITERATION (iteration, explanation->iterations)
        describe_iteration(explanation, iteration, answer->wants_few_threads ? FEW_THREADS : UINT_MAX,
                           doc_append_map(answer->rows));
    const struct explained_iteration *shared = explanation->shared_noise;
    doc_set_string(answer->doc, "verdict", verdict_name(explanation->verdict));
    doc_set(answer->doc, "shared_noise_share", shared ? doc_new_double(shared->noise_share) : NULL);
    doc_set(answer->doc, "shared_cause",
            shared ? describe_loss(explanation->accounting, iteration_span_outside_cause(shared->span)) : NULL);
    ANSWER_COLUMNS(answer, {"iteration", "ITERATION", COLUMN_ID}, {"wall_ns", "WALL", COLUMN_DURATION},
                   {"verdict", "VERDICT"}, {"noise_share", "NOISE", COLUMN_SHARE}, {"noise_ns"},
                   {"running_ns", "RUNNING", COLUMN_DURATION}, {"waiting_ns", "WAITING", COLUMN_DURATION},
                   {"blocked_ns", "BLOCKED", COLUMN_DURATION}, {"interrupted_ns", "INTERRUPTED", COLUMN_DURATION},
                   {"stolen_ns", "STOLEN", COLUMN_DURATION}, {"migrations", "MIGRATIONS", COLUMN_COUNT},
                   {"page_faults", "FAULTS", COLUMN_COUNT}, {"major_faults"}, {"sibling_busy_ns"}, {"reason"},
                   {"causes"});
}

int query_explain(const struct request *request, struct answer *answer, GError **error) {
    g_autoptr(explanation) explanation = NULL;
    int r = explain_analyze(request, answer, &explanation, error);
    if (r != 0)
        return r;
    g_autoptr(diagnosis) diagnosis = diagnosis_make(request, explanation);
    describe_explanation(explanation, answer);
    describe_diagnosis(request, explanation, diagnosis, answer);
    if (request->explain.is_gate)
        describe_gate(explanation, answer->doc);
    return 0;
}
