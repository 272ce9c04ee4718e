#include "query/contention/watch_targets.h"

#include "query/plan/plan_open.h"
#include "query/profile/sample_cursor.h"

struct target {
    uint32_t pid, first_tid;
    uint64_t address;
    int64_t samples;
    bool written, has_two_threads;
};

struct targets {
    struct u128_map numbers;
    GArray *list;
    json_object *threads; /* the sampled ones of each process, by pid */
    struct u128_map seen_threads;
};

static void add_thread(struct targets *targets, const struct task_info *task) {
    uint32_t *seen = u128_map_at(&targets->seen_threads, task->tid, 0);
    g_autofree char *pid = *seen ? NULL : g_strdup_printf("%u", task->pid);
    if (pid)
        json_object_array_add(doc_get(targets->threads, pid) ?: doc_add_list(targets->threads, pid),
                              json_object_new_int64(task->tid));
    *seen = 1;
}

static void add_access(struct targets *targets, const struct sample_cursor *at) {
    const struct task_info *task = at->ref->info;
    uint64_t address = sample_cursor_address(at) / LINE_SIZE * LINE_SIZE;
    uint32_t *number = u128_map_at(&targets->numbers, task->pid, address);
    *number = *number ?: g_array_append_vals(targets->list, &(struct target){task->pid, task->tid, address}, 1)->len;
    struct target *target = &g_array_index(targets->list, struct target, *number - 1);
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
        else
            add_access(context, &at);
    }
}

int query_watch_targets(json_object *request, struct answer *answer, GError **error) {
    g_autoptr(query_plan) plan = NULL;
    int r = plan_open(request, RING_BIT(RING_SAMPLES), answer, &plan, error);
    if (r < 0)
        return r;
    g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(struct target));
    struct targets targets = {.list = list, .threads = doc_add_map(answer->doc, "threads")};
    plan_each_shard(plan, read_shard, &targets);
    u128_map_clear(&targets.numbers);
    u128_map_clear(&targets.seen_threads);
    for (unsigned i = 0; i < list->len; i++) {
        const struct target *target = &g_array_index(list, struct target, i);
        json_object *row = doc_append_map(answer->rows);
        doc_set_int(row, "pid", target->pid);
        doc_set_int(row, "address", (int64_t)target->address);
        doc_set_int(row, "samples", target->samples);
        /* A line that one thread reads may have a hidden writer. One that it writes is, as a rule, its own. */
        doc_set_int(row, "rank", target->has_two_threads ? 2 + target->written : !target->written);
    }
    ROWS_SORT(answer->rows, "-rank", "-samples");
    return 0;
}
