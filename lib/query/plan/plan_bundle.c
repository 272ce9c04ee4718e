#include "query/plan/plan_bundle.h"

#include "query/plan/plan_run.h"
#include "store/bundle.h"

void bundle_scope_default_to_import(struct scope *scope) {
    g_autoptr(idset) shards = store_list_shards(scope->store);
    if ((shards->count && !scope->store->bundle) || scope->store->saved)
        return;
    g_autoptr(GArray) ids = run_list(scope->store);
    for (unsigned i = ids->len; i-- > 0 && !scope->run;) {
        g_autoptr(run) run = NULL;
        if (run_read(scope->store, g_array_index(ids, uint32_t, i), &run) == 0 && doc_get(run->doc, "import"))
            scope->run = g_steal_pointer(&run);
    }
    if (scope->run && !scope->store->bundle)
        answer_note(scope->answer, "this is the newest import, run %u (%s); --run selects another", scope->run->id,
                    doc_string(scope->run->doc, "name") ?: "");
}

static void forget_damaged_run(struct scope *scope, json_object *saved) {
    g_autoptr(run) run = NULL;
    if (!doc_string(saved, "run") || run_find(scope->store, doc_string(saved, "run"), NULL, &run, NULL) == 0)
        return;
    answer_note(scope->answer, "the run in this file is damaged, so this is about all of the file's tasks and time");
    for (const char *const *key = (const char *const[]){"run", "iteration", "phase", NULL}; *key; key++)
        json_object_object_del(saved, *key);
}

int bundle_scope_default_to_saved(struct scope *scope, json_object *request, GError **error) {
    json_object *saved = scope->store->saved;
    forget_damaged_run(scope, saved);
    scope->request = json_object_new_object();
    for (json_object *const *flags = (json_object *const[]){saved, request, NULL}; *flags; flags++) {
        if (!json_object_is_type(*flags, json_type_object))
            continue;
        json_object_object_foreach (*flags, key, value)
            doc_set(scope->request, key, json_object_get(value));
    }
    bool looks_beyond = doc_bool(request, "all-tasks") && doc_get(saved, "run") && !doc_bool(saved, "all-tasks");
    for (const char *const *key = (const char *const[]){"pid", "only-threads", "comm", "cgroup", NULL}; *key; key++)
        looks_beyond |= doc_get(saved, *key) && g_strcmp0(doc_string(saved, *key), doc_string(scope->request, *key));
    if (looks_beyond)
        answer_note(scope->answer,
                    "this file has the samples of only those tasks that were selected when it was saved");
    if (bundle_is_cut_short(scope->store->bundle))
        answer_note(scope->answer, "this file is cut short, so data or names are missing");
    selection_clear(&scope->selection);
    return selection_parse(scope->request, &scope->selection, error);
}

int bundle_scope_enter_import(struct scope *scope, GError **error) {
    json_object *import = doc_get(scope->run->doc, "import");
    if (import)
        doc_set_string(scope->answer->window, "host", doc_string(import, "host") ?: "unknown");
    if (!doc_bool(scope->run->doc, "bundle"))
        return 0;
    g_autoptr(store) outer = g_steal_pointer(&scope->store);
    return store_open_bundle(outer, scope->run->id, &scope->store, error);
}
