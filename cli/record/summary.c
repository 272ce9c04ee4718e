#include "cli/record/summary.h"

#include <inttypes.h>

#include "base/units.h"
#include "cli/common/log.h"
#include "cli/render/explain_text.h"
#include "cli/render/text_output.h"
#include "query/profile/top.h"
#include "query/sched/explain.h"
#include "wire/control.h"

enum {
    FUNCTIONS_KEPT = 20,
    NAME_SIZE_MAX = 1024
};

json_object *summary_query(const char *store, uint32_t run) {
    json_object *query = json_object_new_object();
    g_autofree char *id = g_strdup_printf("%u", run);
    doc_set_string(query, "store", store);
    doc_set_string(query, "run", id);
    return query;
}

static void add_functions(const char *store, uint32_t run, json_object *summary) {
    g_autoptr(json_object) query = summary_query(store, run);
    g_autoptr(answer) top = answer_new();
    doc_set_bool(query, "no-inline", true);
    if (query_top(query, top, NULL) < 0)
        return;
    json_object *functions = doc_add_list(summary, "functions");
    for (size_t i = 0; i < FUNCTIONS_KEPT && doc_int(doc_at(top->rows, i), "samples") > 0; i++) {
        json_object *row = doc_at(top->rows, i), *kept = doc_append_map(functions);
        g_autofree char *name = g_strndup(doc_string(row, "function"), NAME_SIZE_MAX);
        doc_set_string(kept, "function", name);
        DOC_SHARE(kept, row, "module", "samples", "self_ns", "total_ns", "share");
    }
    json_object *gaps = doc_get(top->quality, "gaps");
    doc_set_bool(summary, "has_gaps", doc_length(gaps) > 0);
    doc_set_int(summary, "lost_samples", doc_int(top->quality, "lost_events"));
    doc_set_string(summary, "gap_reason", doc_string(doc_at(gaps, 0), "reason"));
}

struct answer *summary_explain(const char *store, uint32_t run) {
    g_autoptr(json_object) query = summary_query(store, run);
    g_autoptr(answer) explanation = answer_new();
    doc_set_bool(query, "brief", true);
    return query_explain(query, explanation, NULL) == 0 ? g_steal_pointer(&explanation) : NULL;
}

static void add_verdicts(const struct answer *explanation, json_object *summary) {
    json_object *verdicts = doc_add_list(summary, "verdicts");
    DOC_SHARE(summary, explanation->doc, "verdict");
    for (size_t i = 0; i < doc_length(explanation->rows); i++) {
        json_object *row = doc_at(explanation->rows, i), *kept = doc_append_map(verdicts);
        DOC_SHARE(kept, row, "iteration", "verdict", "noise_share");
    }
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
    if (doc_bool(summary, "has_gaps"))
        log_message("%s samples were lost (%s), so its profile has gaps", lost ?: "some",
                    doc_string(summary, "gap_reason") ?: "lost");
    if (explanation)
        explain_briefly(explanation);
}
