#include "query/sched/disk_use.h"

#include "base/clock.h"
#include "base/order.h"
#include "base/u128_map.h"
#include "query/plan/cursor.h"
#include "query/plan/plan_open.h"

/* A record is written some time after its requests. */
#define RECORD_LAG_NS (2 * NS_PER_S)
#define BYTES_MAX (UINT64_C(1) << 44)

/* A kernel thread that was made during the recording has its creator's name, until it names itself. */
static const char *name_of(const struct task_info *task) {
    const char *name = task->process_comm ?: task->comm ?: "";
    return g_str_equal(name, "kthreadd") ? "kworker" : name;
}

static void read_shard(struct query_plan *plan, struct shard *shard, void *uses) {
    g_autoptr(cursor) cursor = cursor_new_whole(plan, shard, RING_SUMMARY);
    cursor->lookahead_ns = RECORD_LAG_NS;
    for (enum cursor_step step; (step = cursor_next(cursor));) {
        const struct record *record = &cursor->record;
        const struct task_info *task = record->task;
        if (step != CURSOR_RECORD || record->type != RECORD_DISK || !task || !record->disk.device ||
            !record->disk.device->name)
            continue;
        int64_t end_ns = record->time_ns - record->disk.ago_ns;
        struct disk_use use = {g_intern_string(record->disk.device->name),
                               g_intern_string(name_of(task)),
                               task->hidden ? 0 : task->pid,
                               task->tid,
                               cursor_ref(cursor, task)->selected,
                               end_ns - record->duration_ns,
                               end_ns,
                               (int64_t)record->disk.requests,
                               (int64_t)MIN(record->disk.bytes, BYTES_MAX)};
        g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&plan->mutex);
        g_array_append_val(uses, use);
    }
}

GArray *disk_uses_read(const struct request *request) {
    GArray *uses = g_array_new(FALSE, FALSE, sizeof(struct disk_use));
    g_autoptr(answer) unused = answer_new();
    g_autoptr(query_plan) plan = NULL;
    struct request of_all_cpus = *request;
    of_all_cpus.selection.cpus = of_all_cpus.selection.shards = NULL;
    if (plan_open(&of_all_cpus, RING_BIT(RING_SUMMARY), unused, &plan, NULL) == 0)
        plan_each_shard(plan, read_shard, uses);
    return uses;
}

static bool overlaps(const struct disk_use *use, struct range time) {
    return use->start_ns <= time.to_ns && use->end_ns >= time.from_ns - NS_PER_MS;
}

const char *disk_uses_device(const GArray *uses, const uint32_t *tids, unsigned count, struct range time) {
    struct u128_map wanted = {0}, requests = {0};
    for (unsigned i = 0; i < count; i++)
        *u128_map_at(&wanted, tids[i], 0) = 1;
    const char *best = NULL, *any = NULL;
    bool are_several = false;
    for (const struct disk_use *use = (const void *)uses->data, *end = use + uses->len; use < end; use++) {
        if (!overlaps(use, time))
            continue;
        are_several |= any && any != use->device;
        any = use->device;
        if (!u128_map_get(&wanted, use->tid, 0))
            continue;
        uint32_t sum = *u128_map_at(&requests, (uintptr_t)use->device, 0) += (uint32_t)use->requests;
        best = sum > u128_map_get(&requests, (uintptr_t)best, 0) ? use->device : best;
    }
    u128_map_clear(&wanted);
    u128_map_clear(&requests);
    return best ?: are_several ? NULL : any;
}

static int compare_bytes(const void *left, const void *right) {
    const struct disk_use *a = left, *b = right;
    return ORDER_OF(b->bytes, a->bytes) ?: ORDER_OF(a->pid, b->pid);
}

/* A journal's thread works for whoever syncs. */
GArray *disk_uses_of_others(const GArray *uses, const char *device, struct range time) {
    GArray *others = g_array_new(FALSE, FALSE, sizeof(struct disk_use));
    struct u128_map numbers = {0};
    for (const struct disk_use *use = (const void *)uses->data, *end = use + uses->len; use < end; use++) {
        if (use->is_selected || use->device != device || !overlaps(use, time) || g_str_has_prefix(use->comm, "jbd2/"))
            continue;
        uint32_t *number = u128_map_at(&numbers, use->pid, (uintptr_t)use->comm);
        *number = *number ?: g_array_append_vals(others, &(struct disk_use){device, use->comm, use->pid}, 1)->len;
        g_array_index(others, struct disk_use, *number - 1).requests += use->requests;
        g_array_index(others, struct disk_use, *number - 1).bytes += use->bytes;
    }
    u128_map_clear(&numbers);
    g_array_sort(others, compare_bytes);
    return others;
}
