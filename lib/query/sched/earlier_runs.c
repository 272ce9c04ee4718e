#include "query/sched/earlier_runs.h"

enum {
    RUNS_MAX = 5,
    RUNS_SEARCHED_MAX = 500
};

struct request earlier_run_request(const struct request *request, uint32_t run) {
    struct request earlier = *request;
    earlier.selection.run = request_of_run(request->store, run).selection.run;
    earlier.selection.iteration = 0;
    earlier.prefers_summary = earlier.waits.skips_chains = earlier.explain.is_baseline = true;
    return earlier;
}

bool run_is_timed(const struct run *run) {
    return doc_bool(run->doc, "window") || doc_get(run->doc, "import");
}

/* A server has other pids after a restart. */
static bool has_same_servers(json_object *also, json_object *other) {
    return !doc_get(also, "pid") == !doc_get(other, "pid") &&
           json_object_equal(doc_get(also, "comm"), doc_get(other, "comm")) &&
           json_object_equal(doc_get(also, "cgroup"), doc_get(other, "cgroup"));
}

/* A run without --name is named after its program, which may be `java` for any benchmark. */
static bool is_same_benchmark(const struct run *run, const struct run *earlier) {
    json_object *command = doc_get(run->doc, "command");
    const char *name = doc_string(run->doc, "name");
    g_autofree char *program = g_path_get_basename(json_object_get_string(doc_at(command, 0)) ?: "");
    return name && doc_is(earlier->doc, "name", name) && earlier->end_ns && !doc_int(earlier->doc, "exit_code") &&
           doc_int(run->doc, "uid") == doc_int(earlier->doc, "uid") && run_is_timed(run) == run_is_timed(earlier) &&
           has_same_servers(doc_get(run->doc, "also"), doc_get(earlier->doc, "also")) &&
           (!g_str_equal(name, program) || json_object_equal(command, doc_get(earlier->doc, "command")));
}

GArray *earlier_runs_find(const struct request *request, const struct query_plan *plan) {
    GArray *found = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    const struct selection *selection = &request->selection;
    if (!plan->run || request->explain.is_baseline || selection->since_ns != INT64_MIN ||
        selection->until_ns != INT64_MAX || selection->pids || selection->tids)
        return found;
    g_autoptr(GArray) ids = run_list(plan->store);
    for (unsigned i = ids->len, searched = 0; i-- > 0 && found->len < RUNS_MAX && searched < RUNS_SEARCHED_MAX;) {
        uint32_t id = g_array_index(ids, uint32_t, i);
        g_autoptr(run) run = NULL;
        searched += id < plan->run->id;
        if (id < plan->run->id && run_read(plan->store, id, &run) == 0 && is_same_benchmark(plan->run, run))
            g_array_append_val(found, id);
    }
    return found;
}
