#include "query/plan/query_plan.h"

#include "base/cpu_count.h"

int64_t scope_run_shift(const struct scope *scope) {
    for (const struct shard *shard = scope->shards; shard < scope->shards + scope->shard_count; shard++)
        for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
            if (shard->pieces[ring]->len)
                return g_array_index(shard->pieces[ring], struct piece, 0).shift_ns;
    return scope->run ? scope->run->wall_offset_ns : 0;
}

int64_t scope_selected_ns(const struct scope *scope, int64_t start_ns, int64_t end_ns) {
    int64_t shift_ns = scope->run ? scope_run_shift(scope) : 0, ns = 0;
    start_ns = MAX(start_ns, scope->start_ns) - shift_ns;
    end_ns = MIN(end_ns, scope->end_ns) - shift_ns;
    for (unsigned i = 0; i < scope->ranges->len; i++) {
        struct range range = g_array_index(scope->ranges, struct range, i);
        ns += MAX(MIN(range.to_ns, end_ns) - MAX(range.from_ns, start_ns), 0);
    }
    return ns;
}

struct range scope_all_ranges(const struct scope *scope) {
    const struct range *ranges = (const void *)scope->ranges->data;
    return (struct range){ranges[0].from_ns, ranges[scope->ranges->len - 1].to_ns};
}

void scope_free(struct scope *scope) {
    if (!scope)
        return;
    for (unsigned i = 0; i < scope->shard_count; i++) {
        for (enum ring_kind ring = 0; ring < RING_COUNT; ring++) {
            g_clear_pointer(&scope->shards[i].segments[ring], g_ptr_array_unref);
            g_array_unref(scope->shards[i].pieces[ring]);
            g_array_unref(scope->shards[i].wholes[ring]);
        }
    }
    g_free(scope->shards);
    roster_free(scope->roster);
    json_object_put(scope->iterations);
    json_object_put(scope->request);
    g_array_unref(scope->ranges);
    run_free(scope->run);
    store_free(scope->store);
    selection_clear(&scope->selection);
    g_strfreev(scope->events);
    g_array_unref(scope->gaps);
    g_mutex_clear(&scope->mutex);
    g_free(scope);
}

struct shard_work {
    struct scope *scope;
    void (*visit)(struct scope *, struct shard *, void *);
    void *context;
};

static void visit_shard(void *shard, void *pointer) {
    struct shard_work *work = pointer;
    work->visit(work->scope, shard, work->context);
}

void scope_each_shard(struct scope *scope, void (*visit)(struct scope *, struct shard *, void *context),
                      void *context) {
    struct shard_work work = {scope, visit, context};
    size_t earlier_notes = doc_length(doc_get(scope->answer->quality, "notes"));
    GThreadPool *pool = g_thread_pool_new(visit_shard, &work, (int)usable_core_count(), FALSE, NULL);
    for (unsigned i = 0; i < scope->shard_count; i++)
        if (scope->shards[i].selected)
            g_thread_pool_push(pool, &scope->shards[i], NULL);
    g_thread_pool_free(pool, FALSE, TRUE);
    answer_sort_notes(scope->answer, earlier_notes);
}

void scope_finish(struct scope *scope) {
    gaps_report(scope->gaps, scope->start_ns, scope->answer->quality);
    row_add(scope->answer->quality, "lost_events", scope->unwritten_events);
    if (scope->unwritten_events)
        answer_note(scope->answer,
                    "the daemon cannot write to the store, so the newest events are lost; see 'ringside status'");
    if (selection_names_tasks(&scope->selection) && !roster_has_selected(scope->roster))
        answer_note(scope->answer, "no task that matches all of the selection has data here%s",
                    scope->run && !scope->selection.all_tasks ? "; --all-tasks looks beyond the run's own" : "");
}
