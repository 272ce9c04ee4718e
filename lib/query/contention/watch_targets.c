#include "query/contention/watch_targets.h"

#include "base/order.h"
#include "base/u128_map.h"
#include "query/plan/plan_open.h"
#include "query/profile/sample_cursor.h"

struct target_search {
    struct watch_targets *found;
    struct u128_map numbers, seen_threads;
};

static void add_thread(struct target_search *search, const struct task_info *task) {
    uint32_t *seen = u128_map_at(&search->seen_threads, task->tid, 0);
    if (*seen)
        return;
    *seen = 1;
    GArray *tids = g_hash_table_lookup(search->found->threads, GUINT_TO_POINTER(task->pid));
    if (!tids)
        g_hash_table_insert(search->found->threads, GUINT_TO_POINTER(task->pid),
                            tids = g_array_new(FALSE, FALSE, sizeof(uint32_t)));
    g_array_append_val(tids, task->tid);
}

static void add_access(struct target_search *search, const struct sample_cursor *at) {
    const struct task_info *task = at->ref->info;
    uint64_t address = sample_cursor_address(at) / LINE_SIZE * LINE_SIZE;
    uint32_t *number = u128_map_at(&search->numbers, task->pid, address);
    if (!*number)
        *number =
            g_array_append_vals(search->found->list, &(struct watch_target){task->pid, task->tid, address}, 1)->len;
    struct watch_target *target = &g_array_index(search->found->list, struct watch_target, *number - 1);
    target->samples++;
    target->written |= !!(at->cursor->record.access.flags & ACCESS_WRITE);
    target->has_two_threads |= task->tid != target->first_tid || at->cursor->record.access.region->shared_file;
}

static void read_shard(struct query_plan *plan, struct shard *shard, void *context) {
    g_autoptr(cursor) cursor = cursor_new(plan, shard, RING_SAMPLES);
    for (struct sample_cursor at = {cursor}; sample_cursor_next(&at);) {
        g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&plan->mutex);
        if (at.ref->info->hidden || at.sample.sample.flags & SAMPLE_WATCHED)
            continue;
        if (cursor->record.type == RECORD_SAMPLE)
            add_thread(context, at.ref->info);
        else if ((int64_t)sample_cursor_address(&at) >= 0)
            add_access(context, &at);
    }
}

/* A line that only one thread reads may have an unsampled writer. A line that only one writes is usually private. */
static int rank_of(const struct watch_target *target) {
    return target->has_two_threads ? 2 + target->written : !target->written;
}

static int compare_targets(const void *left, const void *right) {
    const struct watch_target *a = left, *b = right;
    return rank_of(b) - rank_of(a) ?: ORDER_OF(b->samples, a->samples);
}

int watch_targets_find(const struct request *request, struct watch_targets **ret_targets, GError **error) {
    g_autoptr(answer) unused = answer_new();
    g_autoptr(query_plan) plan = NULL;
    int r = plan_open(request, RING_BIT(RING_SAMPLES), unused, &plan, error);
    if (r < 0)
        return r;
    struct target_search search = {g_new(struct watch_targets, 1)};
    *search.found = (struct watch_targets){g_array_new(FALSE, FALSE, sizeof(struct watch_target)),
                                           g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    plan_each_shard(plan, read_shard, &search);
    u128_map_clear(&search.numbers);
    u128_map_clear(&search.seen_threads);
    g_array_sort(search.found->list, compare_targets);
    *ret_targets = search.found;
    return 0;
}

void watch_targets_free(struct watch_targets *targets) {
    if (!targets)
        return;
    g_array_unref(targets->list);
    g_hash_table_unref(targets->threads);
    g_free(targets);
}
