#include "query/plan/query_plan.h"

#include "base/cpu_count.h"
#include "base/lower_bound.h"

int64_t plan_run_shift(const struct query_plan *plan) {
    for (const struct shard *shard = plan->shards; shard < plan->shards + plan->shard_count; shard++)
        for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
            if (shard->segment_ranges[ring]->len)
                return g_array_index(shard->segment_ranges[ring], struct segment_range, 0).shift_ns;
    return plan->run ? plan->run->wall_offset_ns : 0;
}

int64_t plan_selected_ns(const struct query_plan *plan, int64_t start_ns, int64_t end_ns) {
    int64_t shift_ns = plan->run ? plan_run_shift(plan) : 0, ns = 0;
    start_ns = MAX(start_ns, plan->start_ns) - shift_ns;
    end_ns = MIN(end_ns, plan->end_ns) - shift_ns;
    for (unsigned i = 0; i < plan->ranges->len; i++) {
        struct range range = g_array_index(plan->ranges, struct range, i);
        ns += MAX(MIN(range.to_ns, end_ns) - MAX(range.from_ns, start_ns), 0);
    }
    return ns;
}

struct range plan_all_ranges(const struct query_plan *plan) {
    const struct range *ranges = (const void *)plan->ranges->data;
    return (struct range){ranges[0].from_ns, ranges[plan->ranges->len - 1].to_ns};
}

struct idset *plan_shard_cpus(const struct query_plan *plan) {
    struct idset *cpus = idset_new();
    for (unsigned i = 0; i < plan->shard_count; i++)
        idset_add(cpus, plan->shards[i].cpu);
    return cpus;
}

void query_plan_free(struct query_plan *plan) {
    if (!plan)
        return;
    for (unsigned i = 0; i < plan->shard_count; i++) {
        for (enum ring_kind ring = 0; ring < RING_COUNT; ring++) {
            g_clear_pointer(&plan->shards[i].segments[ring], g_ptr_array_unref);
            g_array_unref(plan->shards[i].segment_ranges[ring]);
            g_array_unref(plan->shards[i].full_ranges[ring]);
        }
    }
    g_free(plan->shards);
    task_registry_free(plan->registry);
    json_object_put(plan->iterations);
    g_array_unref(plan->ranges);
    g_array_unref(plan->rollup_ranges);
    g_array_unref(plan->era_ranges);
    run_free(plan->run);
    store_free(plan->store);
    selection_clear(&plan->saved);
    json_object_put(plan->saved_flags);
    g_strfreev(plan->events);
    g_array_unref(plan->gaps);
    g_mutex_clear(&plan->mutex);
    g_free(plan);
}

struct shard_work {
    struct query_plan *plan;
    shard_callback *callback;
    void *context;
};

static void run_shard_work(void *shard, void *pointer) {
    struct shard_work *work = pointer;
    work->callback(work->plan, shard, work->context);
}

void plan_each_shard(struct query_plan *plan, shard_callback *callback, void *context) {
    struct shard_work work = {plan, callback, context};
    size_t earlier_notes = doc_length(doc_get(plan->answer->quality, "notes"));
    GThreadPool *pool = g_thread_pool_new(run_shard_work, &work, (int)usable_cpu_count(), FALSE, NULL);
    for (unsigned i = 0; i < plan->shard_count; i++)
        if (plan->shards[i].selected)
            g_thread_pool_push(pool, &plan->shards[i], NULL);
    g_thread_pool_free(pool, FALSE, TRUE);
    answer_sort_notes(plan->answer, earlier_notes);
}

void plan_finish(struct query_plan *plan) {
    gaps_report(plan->gaps, plan->start_ns, plan->answer->quality);
    for (unsigned i = 0; i < plan->gaps->len; i++)
        if (gap_has_totals(&g_array_index(plan->gaps, struct gap, i)))
            answer_note(plan->answer, "while over budget (max-overhead), each thread's switches and times were counted "
                                      "once a second; single events, percentiles and waits are missing");
    row_add(plan->answer->quality, "lost_events", plan->unwritten_events);
    if (plan->unwritten_events)
        answer_note(plan->answer,
                    "the daemon cannot write to the store, so the newest events are lost; see 'ringside status'");
    if (selection_names_tasks(&plan->selection) && !task_registry_has_selected(plan->registry))
        answer_note(plan->answer, "no task that matches all of the selection has data here%s",
                    plan->run && !plan->selection.all_tasks ? "; --all-tasks looks beyond the run's own" : "");
    if (plan->rings & RING_BIT(RING_SCHED) && !plan->has_summary && task_registry_lacks_server(plan->registry))
        answer_note(plan->answer, NO_SERVER_NOTE);
}

int64_t plan_window_ns(const struct query_plan *plan) {
    return plan->start_ns < plan->end_ns ? plan_selected_ns(plan, plan->start_ns, plan->end_ns) : 0;
}

int64_t plan_lost_events(const struct query_plan *plan) {
    uint64_t count = (uint64_t)plan->unwritten_events;
    for (unsigned i = 0; i < plan->gaps->len; i++)
        count += g_array_index(plan->gaps, struct gap, i).lost;
    return (int64_t)MIN(count, INT64_MAX);
}

const struct era_range *plan_era_of(const struct query_plan *plan, uint64_t generation) {
    const struct era_range *all = (const void *)plan->era_ranges->data;
    return all + COUNT_LEADING(i, plan->era_ranges->len, all[i].era.number <= generation) - 1;
}
