#include "query/plan/plan_open.h"

#include "base/clock.h"
#include "base/error.h"
#include "query/plan/missing_data.h"
#include "query/plan/plan_bundle.h"
#include "query/plan/plan_run.h"
#include "query/plan/sample_events.h"
#include "query/plan/selection_validate.h"
#include "query/plan/time_mapping.h"

static int choose_shards(struct query_plan *plan, GError **error) {
    const struct idset *cpus = plan->selection.cpus, *positions = plan->selection.shards;
    g_autoptr(idset) present = store_list_shards(plan->store);
    g_autofree char *list = idset_format(present);
    for (unsigned i = 0; cpus && i < cpus->count; i++)
        if (!idset_contains(present, cpus->ids[i]))
            return error_set(error, ESRCH, "CPU %u is not in the data; it has CPUs: %s", cpus->ids[i], list);
    if (positions && positions->ids[positions->count - 1] >= present->count)
        return error_set(error, ESRCH, "there is no shard %u; the store has %u, counted from 0, for CPUs: %s",
                         positions->ids[positions->count - 1], present->count, list);
    plan->shards = g_new0(struct shard, plan->shard_count = present->count);
    bool any = false;
    for (unsigned i = 0; i < present->count; i++) {
        struct shard *shard = &plan->shards[i];
        shard->cpu = present->ids[i];
        shard->selected = !plan->has_summary && (!cpus || idset_contains(cpus, shard->cpu)) &&
                          (!positions || idset_contains(positions, i));
        any |= shard->selected;
        for (enum ring_kind ring = 0; ring < RING_COUNT; ring++) {
            shard->segment_ranges[ring] = g_array_new(FALSE, FALSE, sizeof(struct segment_range));
            shard->full_ranges[ring] = g_array_new(FALSE, FALSE, sizeof(struct segment_range));
        }
    }
    if (cpus && !any)
        answer_note(plan->answer, "--cpu and --only-shards have no shard in common");
    return 0;
}

static int choose_ranges(struct query_plan *plan, const struct request *request, GError **error) {
    if (!plan->run && (plan->selection.iteration || plan->selection.phase))
        return error_set(error, ERROR_USAGE, "--%s needs --run", plan->selection.phase ? "phase" : "iteration");
    int r = plan->run ? plan_run_choose_ranges(plan, request, error) : 0;
    struct range fallback =
        plan->run ? (struct range){plan->run->start_ns, plan->run->start_ns} : (struct range){-FAR_NS, FAR_NS};
    if (plan->ranges->len == 0)
        g_array_append_val(plan->ranges, fallback);
    if (plan->run)
        plan->whole = plan_run_whole(plan, plan_all_ranges(plan));
    return r;
}

int plan_open_with_rollups(const struct request *request, unsigned rings, struct rollup_needs needs,
                           struct answer *answer, struct query_plan **ret_plan, GError **error) {
    g_autoptr(query_plan) plan = g_new(struct query_plan, 1);
    *plan = (struct query_plan){request->selection,
                                .by_iteration = request->by_iteration,
                                .buckets = request->buckets,
                                .answer = answer,
                                .iterations = json_object_new_array(),
                                .ranges = g_array_new(FALSE, FALSE, sizeof(struct range)),
                                .start_ns = INT64_MAX,
                                .end_ns = INT64_MIN,
                                .rings = rings,
                                .only_era = request->era,
                                .is_for_rollup = request->is_for_rollup,
                                .counts_losses_at_start = request->is_raw_only && !request->selection.run,
                                .era_ranges = g_array_new(FALSE, FALSE, sizeof(struct era_range)),
                                .rollup_ranges = g_array_new(FALSE, FALSE, sizeof(struct rollup_range)),
                                .gaps = g_array_new(FALSE, FALSE, sizeof(struct gap))};
    g_mutex_init(&plan->mutex);
    const struct selection *selection = &plan->selection;
    int r = store_open(request->store, &plan->store, error);
    if (r != 0)
        return r;
    plan->store->segment_cache = request->segment_cache;
    if (plan->store->lacks_marker)
        answer_note(answer, "the store's marker is damaged%s; see 'ringside check'",
                    plan->store->bundle ? ", so what was saved is no longer selected by default" : "");
    if (plan->store->saved)
        r = plan_bundle_default_to_saved(plan, error);
    if (r == 0 && selection->run)
        r = run_find(plan->store, selection->run, answer, &plan->run, error);
    else if (r == 0 && rings && !request->is_whole_store)
        plan_bundle_default_to_import(plan);

    r = r ?: sample_events_choose(plan, error);
    r = r ?: choose_ranges(plan, request, error);
    if (r == 0 && rings)
        r = plan_choose_sources(plan, request, needs, error);
    r = r ?: choose_shards(plan, error);
    if (r < 0)
        return r;
    plan->selection.all_tasks |= plan->run && doc_bool(plan->run->doc, "window");
    uint32_t run = plan->run && !selection->all_tasks && !doc_get(plan->run->doc, "import") ? plan->run->id : 0;
    plan->registry = task_registry_new(selection, run, run ? doc_get(plan->run->doc, "also") : NULL);
    plan->filters_tasks = run || selection_names_tasks(selection);
    plan->live_ns = store_has_socket(plan->store) ? clock_read_ns(CLOCK_REALTIME) : 0;
    time_mapping_build(plan);
    if (plan->run && !plan->has_summary) {
        plan_run_unselect_offline(plan);
        plan_run_find_missing_cpus(plan);
    }
    if (plan->run) {
        plan_run_note(plan);
    } else {
        missing_data_find_shards(plan);
        plan->unwritten_events = missing_data_count_unwritten(plan, request->unwritten);
    }
    r = selection_validate(plan, error);
    if (r < 0)
        return r;
    *ret_plan = g_steal_pointer(&plan);
    return 0;
}

int plan_open(const struct request *request, unsigned rings, struct answer *answer, struct query_plan **ret_plan,
              GError **error) {
    return plan_open_with_rollups(request, rings, (struct rollup_needs){0}, answer, ret_plan, error);
}
