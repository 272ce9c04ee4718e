#include "cli/record/summary.h"

#include <inttypes.h>

#include "base/units.h"
#include "cli/common/log.h"
#include "cli/render/explain_text.h"
#include "cli/render/text_output.h"
#include "query/findings/explain_answer.h"
#include "query/profile/top.h"
#include "wire/control.h"

enum {
    FUNCTIONS_KEPT = 20,
    NAME_SIZE_MAX = 1024
};

static void add_losses(const GArray *gaps, json_object *summary) {
    const char *reason = NULL;
    bool is_of_samples = false;
    int64_t lost = 0;
    for (unsigned i = 0; i < gaps->len; i++) {
        const struct gap *gap = &g_array_index(gaps, struct gap, i);
        bool is_first_counted = !lost && gap->lost && !gap_is_of_task_events(gap);
        reason = is_of_samples && !is_first_counted ? reason : gap->reason;
        is_of_samples |= !gap_is_of_task_events(gap);
        lost += gap_is_of_task_events(gap) ? 0 : (int64_t)gap->lost;
    }
    doc_set_bool(summary, "has_gaps", gaps->len);
    doc_set_int(summary, "lost_samples", lost);
    doc_set_string(summary, "gap_reason", reason);
}

static void add_functions(const char *store, uint32_t run, json_object *summary) {
    struct request request = request_of_run(store, run);
    request.no_inline = request.omits_warmup = true;
    g_autoptr(answer) answer = answer_new();
    g_autoptr(top_result) top = NULL;
    if (top_analyze(&request, NULL, answer, &top, NULL) < 0)
        return;
    json_object *functions = doc_add_list(summary, "functions");
    const struct top_row *rows = (const void *)top->rows->data;
    for (const struct top_row *row = rows; row < rows + MIN(top->rows->len, FUNCTIONS_KEPT) && row->samples > 0;
         row++) {
        json_object *kept = doc_append_map(functions);
        g_autofree char *name = g_strndup(row->location->function, NAME_SIZE_MAX);
        doc_set_string(kept, "function", name);
        doc_set_string(kept, "module", row->location->module);
        doc_set_int(kept, "samples", row->samples);
        doc_set_int(kept, "self_ns", row->self_ns);
        doc_set_int(kept, "total_ns", row->total_ns);
        row_set_share(kept, "share", (double)row->self_ns, (double)top->weight_ns);
    }
    add_losses(top->plan->gaps, summary);
}

struct answer *summary_explain(const char *store, uint32_t run) {
    struct request request = request_of_run(store, run);
    g_autoptr(answer) explanation = answer_new();
    request.explain.is_brief = explanation->wants_few_threads = true;
    return query_explain(&request, explanation, NULL) == 0 ? g_steal_pointer(&explanation) : NULL;
}

static void add_verdicts(const struct answer *explanation, json_object *summary) {
    json_object *verdicts = doc_add_list(summary, "verdicts");
    DOC_SHARE(summary, explanation->doc, "verdict");
    int64_t overhead_ns = 0, running_ns = 0;
    for (size_t i = 0; i < doc_length(explanation->rows); i++) {
        json_object *row = doc_at(explanation->rows, i), *kept = doc_append_map(verdicts);
        DOC_SHARE(kept, row, "iteration", "verdict", "noise_share");
        overhead_ns += doc_int(row, "overhead_ns");
        running_ns += doc_int(row, "running_ns");
    }
    doc_set_int(summary, "overhead_ns", overhead_ns);
    row_set_share(summary, "overhead_share", (double)overhead_ns, (double)running_ns);
}

json_object *summary_request(const char *store, uint32_t run, const struct answer *explanation) {
    json_object *request = control_request("summary"), *summary = doc_add_map(request, "summary");
    doc_set_int(request, "run", run);
    add_functions(store, run, summary);
    if (explanation)
        add_verdicts(explanation, summary);
    return request;
}

void summary_print(const struct answer *runs, const struct answer *explanation) {
    json_object *row = doc_at(runs->rows, 0), *notes = doc_get(runs->quality, "notes");
    g_autofree char *walls = text_value(doc_get(row, "wall_ns"), COLUMN_DURATION);
    g_autofree char *status =
        doc_get(row, "exit_code") ? g_strdup_printf(", exit status %" PRId64, doc_int(row, "exit_code")) : NULL;
    log_message("recorded run %" PRId64 " (%s): %s%s; see 'ringside top --run %" PRId64 "'", doc_int(row, "id"),
                doc_string(row, "name"), walls, status ?: "", doc_int(row, "id"));
    for (size_t i = 0; i < doc_length(notes); i++)
        log_message("%s", json_object_get_string(doc_at(notes, i)));
    json_object *summary = doc_get(row, "summary");
    g_autofree char *lost = doc_int(summary, "lost_samples") ? format_count(doc_int(summary, "lost_samples")) : NULL;
    if (doc_is(summary, "gap_reason", lost_kind_name(LOST_TASK_EVENTS)))
        log_message("some forks or mappings were lost, so names in its profile may be wrong");
    else if (doc_bool(summary, "has_gaps"))
        log_message("%s samples were lost (%s), so its profile has gaps", lost ?: "some",
                    doc_string(summary, "gap_reason") ?: "lost");
    g_autofree char *overhead = format_duration(doc_int(summary, "overhead_ns"));
    if (doc_int(summary, "overhead_ns"))
        log_message("recording took about %s from it, which adds %.1f%% to its CPU time", overhead,
                    100 * doc_double(summary, "overhead_share"));
    if (explanation)
        explain_log_summary(explanation);
}
