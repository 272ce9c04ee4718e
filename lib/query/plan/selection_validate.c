#include "query/plan/selection_validate.h"

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "format/dictionary.h"

enum {
    TASKS_LISTED = 12
};

struct task_ids {
    const struct idset *wanted;
    bool of_threads;
    uint32_t run;
    GHashTable *seen;
    unsigned found;
    GPtrArray *others;
};

bool selection_needs_validation(const struct query_plan *plan) {
    return (plan->selection.tids || plan->selection.pids) && !plan_reads_rollups(plan);
}

static void count_task(struct task_ids *ids, const struct task_info *task) {
    uint32_t id = ids->of_threads ? task->tid : task->pid;
    if (task->hidden || !id || !g_hash_table_add(ids->seen, GUINT_TO_POINTER(id)))
        return;
    ids->found += idset_contains(ids->wanted, id);
    const char *name = ids->of_threads ? task->comm : task->process_comm ?: task->comm;
    if (!ids->run || task_in_run(task, ids->run))
        g_ptr_array_add(ids->others, g_strdup_printf("%u (%s)", id, name ?: "?"));
}

/* Loads the dictionary blocks that began by `until_ns`, on the segment's clock. */
static void load_dictionary(const struct store *store, struct segment *segment, int64_t until_ns,
                            struct dictionary *dictionary) {
    auto_fd int fd = segment_open(store, segment);
    for (unsigned i = 0; fd >= 0 && i < segment->blocks->len; i++) {
        const struct block_place *block = &g_array_index(segment->blocks, struct block_place, i);
        auto_bytes struct bytes payload = {0};
        if (block->type == BLOCK_DICTIONARY && block->start_ns <= until_ns &&
            block_read(fd, block->offset, NULL, &payload, NULL) == 0)
            dictionary_load(dictionary, span_of(payload.data, payload.size));
    }
}

static unsigned task_id_end(const struct dictionary *dictionary) {
    return dictionary->entries[ENTRY_TASK] ? dictionary->entries[ENTRY_TASK]->len : 0;
}

static void count_tasks(struct task_ids *ids, const struct store *store, const struct segment_range *range) {
    struct dictionary dictionary = {0};
    load_dictionary(store, range->segment, range->to_ns - range->shift_ns, &dictionary);
    /* Newest first, since a task's first name is its parent's. */
    for (unsigned id = task_id_end(&dictionary); id-- > 1;)
        count_task(ids, (const struct task_info *)dictionary_entry(&dictionary, ENTRY_TASK, id));
    dictionary_clear(&dictionary);
}

struct idset *plan_list_processes(const struct query_plan *plan) {
    struct idset *pids = idset_new();
    for (const struct shard *shard = plan->shards; shard < plan->shards + plan->shard_count; shard++) {
        for (unsigned i = 0; i < shard->segments[RING_SCHED]->len; i++) {
            struct segment *segment = shard->segments[RING_SCHED]->pdata[i];
            struct dictionary dictionary = {0};
            if (segment->end_ns >= plan->run->start_ns &&
                memcmp(&segment->boot, &plan->run->boot, sizeof segment->boot) == 0)
                load_dictionary(plan->store, segment, INT64_MAX, &dictionary);
            for (unsigned id = task_id_end(&dictionary); id-- > 1;) {
                const struct task_info *task = (const void *)dictionary_entry(&dictionary, ENTRY_TASK, id);
                if (!task->hidden && task_in_run(task, plan->run->id))
                    idset_add(pids, task->pid);
            }
            dictionary_clear(&dictionary);
        }
    }
    return pids;
}

static int check_set(struct query_plan *plan, const struct idset *wanted, bool of_threads, GError **error) {
    if (!wanted)
        return 0;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) others = g_ptr_array_new_with_free_func(g_free);
    struct task_ids ids = {wanted, of_threads, plan->run && !plan->selection.all_tasks ? plan->run->id : 0,
                           seen,   0,          others};
    static const enum ring_kind rings[] = {RING_SCHED, RING_SAMPLES};
    for (size_t ring = 0; ring < G_N_ELEMENTS(rings); ring++) {
        for (const struct shard *shard = plan->shards; shard < plan->shards + plan->shard_count; shard++) {
            const GArray *ranges = shard->segment_ranges[rings[ring]];
            const struct segment_range *all = (const void *)ranges->data;
            for (unsigned i = ranges->len; ids.found < wanted->count && i-- > 0;)
                if (i + 1 == ranges->len || all[i].segment != all[i + 1].segment)
                    count_tasks(&ids, plan->store, &all[i]);
        }
    }
    for (unsigned i = 0; i < wanted->count; i++) {
        if (g_hash_table_contains(seen, GUINT_TO_POINTER(wanted->ids[i])))
            continue;
        g_autofree char *list = text_join_some(others, TASKS_LISTED);
        const char *kind = of_threads ? "thread" : "process";
        return error_set(error, ESRCH, "%s %u is not in the data, which has: %s; 'ringside sched --by %s' lists all",
                         kind, wanted->ids[i], list, kind);
    }
    return 0;
}

int selection_validate(struct query_plan *plan, GError **error) {
    if (!selection_needs_validation(plan))
        return 0;
    return check_set(plan, plan->selection.tids, true, error) ?: check_set(plan, plan->selection.pids, false, error);
}
