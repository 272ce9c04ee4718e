#include "query/plan/plan_open.h"

#include "base/clock.h"
#include "base/error.h"
#include "query/plan/missing_data.h"
#include "query/plan/plan_bundle.h"
#include "query/plan/plan_run.h"
#include "query/plan/sample_events.h"
#include "query/plan/selection_validate.h"
#include "query/plan/time_mapping.h"

static int choose_shards(struct scope *scope, GError **error) {
    const struct idset *cpus = scope->selection.cpus, *positions = scope->selection.shards;
    g_autoptr(idset) present = store_list_shards(scope->store);
    g_autofree char *list = idset_format(present);
    for (unsigned i = 0; cpus && i < cpus->count; i++)
        if (!idset_contains(present, cpus->ids[i]))
            return error_set(error, ESRCH, "CPU %u is not in the data; it has CPUs: %s", cpus->ids[i], list);
    if (positions && positions->ids[positions->count - 1] >= present->count)
        return error_set(error, ESRCH, "there is no shard %u; the store has %u, counted from 0, for CPUs: %s",
                         positions->ids[positions->count - 1], present->count, list);
    scope->shards = g_new0(struct shard, scope->shard_count = present->count);
    bool any = false;
    for (unsigned i = 0; i < present->count; i++) {
        struct shard *shard = &scope->shards[i];
        shard->cpu = present->ids[i];
        shard->selected = (!cpus || idset_contains(cpus, shard->cpu)) && (!positions || idset_contains(positions, i));
        any |= shard->selected;
        for (enum ring_kind ring = 0; ring < RING_COUNT; ring++) {
            shard->pieces[ring] = g_array_new(FALSE, FALSE, sizeof(struct piece));
            shard->wholes[ring] = g_array_new(FALSE, FALSE, sizeof(struct piece));
        }
    }
    if (cpus && !any)
        answer_note(scope->answer, "--cpu and --only-shards have no shard in common");
    return 0;
}

static int choose_ranges(struct scope *scope, GError **error) {
    if (!scope->run && (scope->selection.iteration || scope->selection.phase))
        return error_set(error, ERROR_USAGE, "--%s needs --run", scope->selection.phase ? "phase" : "iteration");
    int r = scope->run ? run_scope_choose_ranges(scope, error) : 0;
    struct range fallback =
        scope->run ? (struct range){scope->run->start_ns, scope->run->start_ns} : (struct range){-FAR_NS, FAR_NS};
    if (scope->ranges->len == 0)
        g_array_append_val(scope->ranges, fallback);
    if (scope->run)
        scope->whole = run_scope_whole(scope, scope_all_ranges(scope));
    return r;
}

int scope_open(json_object *request, unsigned rings, struct answer *answer, struct scope **ret_scope, GError **error) {
    g_autoptr(scope) scope = g_new(struct scope, 1);
    *scope = (struct scope){.answer = answer,
                            .iterations = json_object_new_array(),
                            .ranges = g_array_new(FALSE, FALSE, sizeof(struct range)),
                            .start_ns = INT64_MAX,
                            .end_ns = INT64_MIN,
                            .rings = rings,
                            .gaps = g_array_new(FALSE, FALSE, sizeof(struct gap))};
    g_mutex_init(&scope->mutex);
    const struct selection *selection = &scope->selection;
    int r = selection_parse(request, &scope->selection, error) ?: store_open(selection->store, &scope->store, error);
    if (r == 0 && scope->store->lacks_marker)
        answer_note(answer, "the store's marker is damaged%s; see 'ringside check'",
                    scope->store->bundle ? ", so what was saved is no longer selected by default" : "");
    if (r == 0 && scope->store->saved)
        r = bundle_scope_default_to_saved(scope, request, error);
    if (r == 0 && selection->run)
        r = run_find(scope->store, selection->run, answer, &scope->run, error);
    else if (r == 0 && rings && !doc_bool(request, "whole-store"))
        bundle_scope_default_to_import(scope);
    if (r == 0 && rings && scope->run)
        r = bundle_scope_enter_import(scope, error);
    if (r == 0)
        r = sample_events_choose(scope, error) ?: choose_ranges(scope, error);
    if (r == 0)
        r = choose_shards(scope, error);
    if (r < 0)
        return r;
    scope->selection.all_tasks |= scope->run && doc_bool(scope->run->doc, "window");
    uint32_t run = scope->run && !selection->all_tasks && !doc_get(scope->run->doc, "import") ? scope->run->id : 0;
    scope->roster = roster_new(selection, run);
    scope->filters_tasks = run || selection_names_tasks(selection);
    scope->live_ns = store_has_socket(scope->store) ? clock_read_ns(CLOCK_REALTIME) : 0;
    axis_lay_out(scope, rings);
    if (scope->run) {
        run_scope_leave_out_off_line(scope);
        run_scope_find_missing_cores(scope, rings);
        run_scope_note(scope, rings);
    } else {
        absent_find_shards(scope);
        scope->unwritten_events = absent_count_unwritten(scope, doc_get(request, "unwritten"));
    }
    r = census_check(scope, error);
    if (r < 0)
        return r;
    *ret_scope = g_steal_pointer(&scope);
    return 0;
}
