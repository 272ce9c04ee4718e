#include "query/plan/plan_bundle.h"

#include "query/plan/plan_run.h"
#include "store/bundle.h"

void plan_bundle_default_to_import(struct query_plan *plan) {
    g_autoptr(idset) shards = store_list_shards(plan->store);
    if ((shards->count && !plan->store->bundle) || plan->store->saved)
        return;
    g_autoptr(GArray) ids = run_list(plan->store);
    for (unsigned i = ids->len; i-- > 0 && !plan->run;) {
        g_autoptr(run) run = NULL;
        if (run_read(plan->store, g_array_index(ids, uint32_t, i), &run) == 0 && doc_get(run->doc, "import"))
            plan->run = g_steal_pointer(&run);
    }
    if (plan->run && !plan->store->bundle)
        answer_note(plan->answer, "this is the newest import, run %u (%s); --run selects another", plan->run->id,
                    doc_string(plan->run->doc, "name") ?: "");
}

static void forget_damaged_run(struct query_plan *plan, json_object *saved) {
    g_autoptr(run) run = NULL;
    if (!doc_string(saved, "run") || run_find(plan->store, doc_string(saved, "run"), NULL, &run, NULL) == 0)
        return;
    answer_note(plan->answer, "the run in this file is damaged, so this is about all of the file's tasks and time");
    for (const char *const *key = (const char *const[]){"run", "iteration", "phase", NULL}; *key; key++)
        json_object_object_del(saved, *key);
}

int plan_bundle_default_to_saved(struct query_plan *plan, json_object *request, GError **error) {
    json_object *saved = plan->store->saved;
    forget_damaged_run(plan, saved);
    plan->request = json_object_new_object();
    for (json_object *const *flags = (json_object *const[]){saved, request, NULL}; *flags; flags++) {
        if (!json_object_is_type(*flags, json_type_object))
            continue;
        json_object_object_foreach (*flags, key, value)
            doc_set(plan->request, key, json_object_get(value));
    }
    bool looks_beyond = doc_bool(request, "all-tasks") && doc_get(saved, "run") && !doc_bool(saved, "all-tasks");
    for (const char *const *key = (const char *const[]){"pid", "only-threads", "comm", "cgroup", NULL}; *key; key++)
        looks_beyond |= doc_get(saved, *key) && g_strcmp0(doc_string(saved, *key), doc_string(plan->request, *key));
    if (looks_beyond)
        answer_note(plan->answer, "this file has the samples of only those tasks that were selected when it was saved");
    if (bundle_is_cut_short(plan->store->bundle))
        answer_note(plan->answer, "this file is cut short, so data or names are missing");
    selection_clear(&plan->selection);
    return selection_parse(plan->request, &plan->selection, error);
}

int plan_bundle_enter_import(struct query_plan *plan, GError **error) {
    json_object *import = doc_get(plan->run->doc, "import");
    if (import)
        doc_set_string(plan->answer->window, "host", doc_string(import, "host") ?: "unknown");
    if (!doc_bool(plan->run->doc, "bundle"))
        return 0;
    g_autoptr(store) outer = g_steal_pointer(&plan->store);
    return store_open_bundle(outer, plan->run->id, &plan->store, error);
}
