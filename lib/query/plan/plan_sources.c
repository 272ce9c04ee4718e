#include "query/plan/plan_sources.h"

#include "base/clock.h"
#include "base/units.h"
#include "query/plan/plan_bundle.h"
#include "query/plan/plan_run.h"

struct rollup_needs rollup_needs_of_profile(unsigned by) {
    return (struct rollup_needs){true, true, by & BY_CPU ? "--by cpu" : NULL, by & BY_THREAD, .has_iterations = true};
}

/* The first flag that asks for what rollups do not hold; or NULL. */
static const char *find_lacking(const struct query_plan *plan, struct rollup_needs needs) {
    const struct selection *selection = &plan->selection;
    const struct run *run = plan->run;
    bool has_one_iteration = run && doc_length(doc_get(run->doc, "iterations")) == 1;
    if (needs.lacking)
        return needs.lacking;
    if (selection->cpus || selection->shards)
        return !needs.is_by_cpu || selection->shards || run ? "--cpu" : NULL;
    if (!run)
        return selection->tids ? "--tid" : NULL;
    if (selection->all_tasks && !doc_bool(run->doc, "window"))
        return "--all-tasks";
    if (selection->since_ns != INT64_MIN || selection->until_ns != INT64_MAX)
        return "--since or --until";
    return selection->phase                                                      ? "--phase"
           : selection->iteration && !needs.has_iterations && !has_one_iteration ? "--iteration"
                                                                                 : NULL;
}

static int choose_for_run(struct query_plan *plan, const struct request *request, struct rollup_needs needs,
                          GError **error) {
    g_autofree char *summary = store_summary_name(plan->run->id);
    if (doc_get(plan->run->doc, "import") || store_file_size(plan->store, summary) < 0)
        return plan_bundle_enter_import(plan, error);
    const char *lacking = needs.reads_summary && !request->is_raw_only ? find_lacking(plan, needs) : "this command";
    if (!lacking && request->prefers_summary && !plan->is_measured_only) {
        plan->has_summary = true;
        return 0;
    }
    auto_ring_indexes struct ring_indexes indexes = ring_indexes_read(plan->store, plan->rings);
    if (run_is_in_rings(plan->run, indexes.segments))
        return 0;
    struct store *own = NULL;
    if (store_open_bundle(plan->store, plan->run->id, &own, NULL) == 0) {
        store_free(plan->store);
        plan->store = own;
    } else if (lacking) {
        answer_note(plan->answer, "this run has been thinned to a summary, which cannot answer %s", lacking);
    } else {
        plan->has_summary = true;
        answer_note(
            plan->answer,
            "this run has been thinned to a summary, which has no timeline, and only a sample of its rare stacks");
        if (plan->is_measured_only) {
            answer_note(plan->answer, "a summary has no phases, so it includes the harness's warm-up");
            plan_run_choose_whole(plan);
        }
    }
    return 0;
}

int plan_choose_sources(struct query_plan *plan, const struct request *request, struct rollup_needs needs,
                        GError **error) {
    if (plan->run)
        return choose_for_run(plan, request, needs, error);
    needs.lacking = needs.reads_history ? find_lacking(plan, needs) : "this command";
    needs.prefers_raw |= plan->selection.comm != NULL;
    if (!request->is_raw_only && !request->is_whole_store)
        plan_choose_rollups(plan, needs);
    return 0;
}
