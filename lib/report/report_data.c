/* Gathers a report's data: the timeline and the stacks, and the answers of other queries. */
#include "query/plan/plan_open.h"
#include "query/sched/offcpu_stacks.h"
#include "report/cpu_tracks.h"
#include "report/report.h"
#include "report/report_parts.h"
#include "report/stacks.h"

/* A longer window is read from rollups even where its raw data lasts. */
#define RAW_WINDOW_MAX_NS (180 * NS_PER_MINUTE)

enum {
    BUCKET_COUNT = 256,
    ROLLUPS_MIN = 100
};

static int open_plan(const struct request *request, struct answer *answer, struct query_plan **ret_plan,
                     GError **error) {
    unsigned rings = RING_BIT(RING_SAMPLES) | RING_BIT(RING_SCHED);
    struct rollup_needs needs = {true, true, .has_iterations = true};
    g_autoptr(answer) unused = answer_new();
    g_autoptr(query_plan) extent = NULL;
    int r = request->selection.run ? 0 : plan_open_with_rollups(request, rings, needs, unused, &extent, error);
    if (extent) {
        needs.prefers_raw = extent->end_ns - extent->start_ns <= RAW_WINDOW_MAX_NS;
        needs.step_max_ns = MAX((extent->end_ns - extent->start_ns) / ROLLUPS_MIN, NS_PER_MINUTE);
    }
    return r ?: plan_open_with_rollups(request, rings, needs, answer, ret_plan, error);
}

static void add_sources_of_waits(struct query_plan *plan, struct symbolizer *symbolizer,
                                 struct embedded_sources *embedded) {
    struct offcpu_stacks *waits = offcpu_stacks_read(plan, symbolizer);
    for (unsigned i = 0; i < waits->places->len; i++)
        embedded_sources_add(embedded, ((const struct wait_place *)waits->places->pdata[i])->location, 1);
    offcpu_stacks_free(waits);
}

static void describe_run(const struct query_plan *plan, json_object *recording) {
    json_object *run = plan->run ? doc_at(doc_get(doc_get(recording, "runs"), "rows"), 0) : NULL;
    if (run)
        json_object_object_del(run, "summary");
    doc_set(recording, "run", json_object_get(run));
    json_object_object_del(recording, "runs");
}

/* The selection's filters other than run and time, as they were typed. */
static void describe_filters(const struct selection *selection, json_object *list) {
    static const char *const keys[] = {"cpu", "only-shards", "only-threads", "pid", "comm", "cgroup"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_autofree char *flag = g_strconcat("--", keys[i], " ", selection_flag(selection, keys[i]), NULL);
        if (selection_flag(selection, keys[i]))
            json_object_array_add(list, json_object_new_string(flag));
    }
}

int report_gather(const struct request *request, struct answer *answer, json_object **ret_recording, GError **error) {
    g_autoptr(query_plan) plan = NULL;
    g_autoptr(symbolizer) symbolizer = NULL;
    int r = open_plan(request, answer, &plan, error);
    r = r ?: symbolizer_new(request, SYMBOLIZE_LINES, plan->store, answer, &symbolizer, error);
    if (r != 0)
        return r;
    struct time_buckets buckets = time_buckets_over(plan->start_ns, plan->end_ns, BUCKET_COUNT);
    struct report_parts *parts = report_parts_start(request, plan, buckets);

    json_object *recording = json_object_new_object();
    struct packed_tables tables = tables_begin(recording);
    g_autoptr(embedded_sources) embedded = embedded_sources_new();
    stacks_gather(plan, symbolizer, &tables, embedded, recording);
    cpu_tracks_gather(plan, &tables, recording);
    cpu_tracks_add_runtime(plan, request, &tables, recording);
    tables_finish(&tables, recording);
    plan_finish(plan);
    if (!request->no_source) {
        add_sources_of_waits(plan, symbolizer, embedded);
        embedded_sources_describe(embedded, source_policy_of(request), doc_add_list(recording, "sources"));
    }
    report_parts_finish(parts, answer, recording);

    describe_run(plan, recording);
    describe_filters(&plan->selection, doc_add_list(recording, "filters"));
    doc_set_int(recording, "version", REPORT_DATA_VERSION);
    doc_set_int(recording, "cell_ns", buckets.bucket_ns);
    doc_set_bool(recording, "filters_tasks", plan->filters_tasks);
    doc_set(recording, "window", json_object_get(answer->window));
    doc_set(recording, "quality", json_object_get(answer->quality));
    *ret_recording = recording;
    return 0;
}
