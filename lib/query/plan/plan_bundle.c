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

static void unselect_damaged_run(struct query_plan *plan, json_object *saved) {
    g_autoptr(run) run = NULL;
    if (!doc_string(saved, "run") || run_find(plan->store, doc_string(saved, "run"), NULL, &run, NULL) == 0)
        return;
    answer_note(plan->answer, "the run in this file is damaged, so this covers all of the file's tasks and time");
    for (const char *const *key = (const char *const[]){"run", "iteration", "phase", NULL}; *key; key++)
        json_object_object_del(saved, *key);
}

static bool selects_unsaved_tasks(const struct selection *wanted, const struct selection *saved) {
    for (const char *const *name = (const char *const[]){"pid", "only-threads", "comm", "cgroup", NULL}; *name; name++)
        if (selection_flag(saved, *name) && selection_flag(wanted, *name) &&
            !g_str_equal(selection_flag(saved, *name), selection_flag(wanted, *name)))
            return true;
    return wanted->all_tasks && saved->run && !saved->all_tasks;
}

int plan_bundle_default_to_saved(struct query_plan *plan, GError **error) {
    plan->saved_flags = json_object_get(plan->store->saved);
    unselect_damaged_run(plan, plan->saved_flags);
    int r = selection_from_saved(plan->saved_flags, &plan->saved, error);
    if (r != 0)
        return r;
    if (selects_unsaved_tasks(&plan->selection, &plan->saved))
        answer_note(plan->answer, "this file has the samples of only those tasks that were selected when it was saved");
    if (bundle_is_cut_short(plan->store->bundle))
        answer_note(plan->answer, "this file is cut short, so data or names are missing");
    return selection_fill(&plan->selection, &plan->saved, error);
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
