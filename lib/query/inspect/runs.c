#include "query/inspect/runs.h"

#include <fnmatch.h>

#include "base/error.h"
#include "query/inspect/run_scores.h"
#include "query/plan/marks.h"
#include "query/plan/plan_open.h"

/* The counters of a delayed iteration include the delay, but its wall time does not. */
static void describe_iteration(json_object *iteration, json_object *row) {
    doc_set_int(row, "wall_ns", doc_int(iteration, "end_ns") - doc_int(iteration, "start_ns"));
    DOC_SHARE(row, iteration, "exit_code");
    int64_t ops = marks_ops(iteration, NULL);
    row_set_if(row, "ops", ops != 0, ops);
    doc_set(row, "scores", json_object_get(doc_get(iteration, "scores")) ?: json_object_new_array());
    doc_set_bool(row, "delayed", doc_bool(iteration, "delayed"));
    json_object *counters = doc_get(iteration, "counters"), *counts = doc_add_map(row, "counters");
    for (size_t i = 0; i < doc_length(counters); i++) {
        json_object *counter = doc_at(counters, i);
        bool is_complete = !doc_get(counter, "unsupported") &&
                           doc_double(counter, "running_ns") >= 0.999 * doc_double(counter, "enabled_ns");
        if (doc_string(counter, "event"))
            doc_set(counts, doc_string(counter, "event"),
                    is_complete ? json_object_get(doc_get(counter, "value")) : NULL);
    }
}

/* The summary that the run's client stored, plus figures derived from the iterations. */
static void describe_summary(const struct run *run, json_object *summary) {
    json_object *stored = doc_get(run->doc, "summary"), *iterations = doc_get(run->doc, "iterations");
    doc_set(summary, "functions", NULL);
    if (json_object_is_type(stored, json_type_object)) {
        json_object_object_foreach (stored, key, value)
            doc_set(summary, key, json_object_get(value));
    }
    json_object *rows = doc_add_list(summary, "iterations");
    for (size_t i = 0; i < doc_length(iterations); i++) {
        json_object *row = doc_append_map(rows);
        doc_set_int(row, "iteration", (int64_t)i + 1);
        describe_iteration(doc_at(iterations, i), row);
    }
    marks_describe_phases(iterations, NULL, doc_add_list(summary, "phases"));
    marks_describe_values(iterations, NULL, doc_add_list(summary, "values"));
}

static void describe(const struct run *run, json_object *row) {
    json_object *iterations = doc_get(run->doc, "iterations"), *exit_code = NULL;
    g_autofree char *start = clock_format_rfc3339(run->start_ns + run->wall_offset_ns);
    doc_set_int(row, "id", run->id);
    doc_set_string(row, "name", doc_string(run->doc, "name"));
    doc_set_string(row, "start", start);
    doc_set_int(row, "iterations", (int64_t)doc_length(iterations));
    json_object *walls = doc_add_list(row, "wall_ns");
    for (size_t i = 0; i < doc_length(iterations); i++) {
        json_object *iteration = doc_at(iterations, i);
        json_object_array_add(walls,
                              json_object_new_int64(doc_int(iteration, "end_ns") - doc_int(iteration, "start_ns")));
        exit_code = json_object_get_int(exit_code) ? exit_code : doc_get(iteration, "exit_code");
    }
    doc_set(row, "exit_code", json_object_get(exit_code ?: doc_get(run->doc, "warmup_exit_code")));
    doc_set_int(row, "warmup", doc_int(run->doc, "warmup"));
    doc_set_int(row, "delay_ns", doc_int(run->doc, "delay_ns"));
    DOC_SHARE(row, run->doc, "host");
    doc_set_string(row, "state", !run->end_ns ? "open" : doc_bool(run->doc, "finished") ? "finished" : "cut short");
    doc_set(row, "tags", json_object_get(doc_get(run->doc, "tags")) ?: json_object_new_object());
    DOC_SHARE(row, run->doc, "command");
    doc_set_int(row, "uid", doc_int(run->doc, "uid"));
    doc_set_int(row, "freq_hz", doc_int(run->doc, "freq_hz"));
    doc_set_string(row, "reach", doc_string(run->doc, "reach") ?: "all");
    describe_summary(run, doc_add_map(row, "summary"));
    DOC_SHARE(row, run->doc, "import");
    run_scores_describe(iterations, doc_add_list(row, "scores"));
}

static bool has_file(const struct store *store, char *name) {
    g_autofree char *owned = name;
    return store_file_size(store, owned) >= 0;
}

static void describe_storage(const struct store *store, const struct ring_indexes *indexes, const struct run *run,
                             json_object *row) {
    bool is_full = has_file(store, store_bundle_name(run->id)) || run_is_in_rings(run, indexes->segments) ||
                   !run->end_ns || (store->bundle && !has_file(store, store_summary_name(run->id)));
    doc_set_string(row, "detail", is_full ? "full" : has_file(store, store_summary_name(run->id)) ? "summary" : NULL);
    doc_set_bool(row, "kept", has_file(store, store_kept_name(run->id)));
}

int runs_filter_check(const struct request *request, GError **error) {
    for (const char *const *tag = request->runs.tags; tag && *tag; tag++)
        if (**tag == '=' || !strchr(*tag, '='))
            return error_set(error, ERROR_USAGE, "--tag: '%s' is not KEY=VALUE", *tag);
    return 0;
}

static bool overlaps(const struct selection *selection, const struct run *run) {
    return run->start_ns + run->wall_offset_ns <= selection->until_ns &&
           (!run->end_ns || MAX(run->end_ns, run->start_ns) + run->wall_offset_ns >= selection->since_ns);
}

bool runs_filter_admits(const struct request *request, const struct run *run) {
    const char *glob = request->runs.name, *name = doc_string(run->doc, "name") ?: "";
    for (const char *const *tag = request->runs.tags; tag && *tag; tag++) {
        g_auto(GStrv) parts = g_strsplit(*tag, "=", 2);
        if (!parts[0] || !parts[1] || !doc_is(doc_get(run->doc, "tags"), parts[0], parts[1]))
            return false;
    }
    return overlaps(&request->selection, run) && (!glob || g_str_equal(glob, name) || fnmatch(glob, name, 0) == 0);
}

int query_runs(const struct request *request, struct answer *answer, GError **error) {
    g_autoptr(query_plan) plan = NULL;
    int r = runs_filter_check(request, error) ?: plan_open(request, 0, answer, &plan, error);
    if (r != 0)
        return r;
    g_autoptr(GArray) ids = plan->run ? g_array_append_val(g_array_new(FALSE, FALSE, sizeof(uint32_t)), plan->run->id)
                                      : run_list(plan->store);
    auto_ring_indexes struct ring_indexes indexes =
        ring_indexes_read(plan->store, RING_BIT(RING_SAMPLES) | RING_BIT(RING_SCHED));
    int64_t first_ns = INT64_MAX, last_ns = INT64_MIN;
    for (unsigned i = ids->len; i-- > 0;) {
        g_autoptr(run) run = NULL;
        r = run_read(plan->store, g_array_index(ids, uint32_t, i), &run);
        if (r < 0 && r != -ENOENT)
            answer_note(answer, "the file of run %u is damaged", g_array_index(ids, uint32_t, i));
        if (r < 0)
            continue;
        int64_t start_ns = run->start_ns + run->wall_offset_ns,
                end_ns = MAX(run->end_ns, run->start_ns) + run->wall_offset_ns;
        if (!overlaps(&plan->selection, run) || !runs_filter_admits(request, run))
            continue;
        json_object *row = doc_append_map(answer->rows);
        describe(run, row);
        describe_storage(plan->store, &indexes, run, row);
        first_ns = MIN(first_ns, start_ns);
        last_ns = MAX(last_ns, end_ns);
    }
    if (first_ns <= last_ns)
        answer_set_window(answer, first_ns, last_ns);
    ANSWER_COLUMNS(answer, {"id", "ID", COLUMN_ID}, {"name", "NAME"}, {"start", "START", COLUMN_TIME},
                   {"iterations", "ITERATIONS", COLUMN_COUNT}, {"wall_ns", "WALL", COLUMN_DURATION},
                   {"exit_code", "EXIT", COLUMN_ID}, {"state", "STATE"}, {"tags", "TAGS"}, {"command", "COMMAND"},
                   {"uid"}, {"freq_hz"}, {"scores"}, {"detail"}, {"kept"});
    return 0;
}
