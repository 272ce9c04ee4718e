#include "query/sched/sched_replay_parallel.h"

#include "base/cpu_count.h"
#include "base/fd.h"
#include "base/units.h"

/* Less than this is read sooner than a thread starts. */
#define LEG_SIZE_MIN (128 * KIB)

/* Cores differ in speed, so a long reading is cut finer, for the faster ones to take more of it. */
#define LONG_SHARE_SIZE (4 * MIB)
enum {
    LEGS_PER_LONG_SHARE = 4
};

struct leg {
    struct cursor_place start;
    uint64_t size_before;
    const struct cursor_place *until; /* NULL for the last */
    struct timeline *timeline;
    GThread *thread;
};

uint64_t relay_leg_size(const struct scope *scope) {
    uint64_t size = 0;
    for (const struct shard *shard = scope->shards; shard < scope->shards + scope->shard_count; shard++)
        size += shard->selected ? cursor_unbroken_size(shard, RING_SCHED) : 0;
    uint64_t share = size / usable_core_count();
    return share < size && share >= LONG_SHARE_SIZE ? share / LEGS_PER_LONG_SHARE : MAX(share, LEG_SIZE_MIN);
}

/* Lists each block that is to be read as a leg, and returns their size. */
static uint64_t list_blocks(const struct scope *scope, const GArray *pieces, GArray *legs) {
    uint64_t size = 0;
    int64_t stretch_ns = 0, covered_ns = INT64_MIN;
    for (unsigned i = 0; i < pieces->len; i++) {
        const struct piece *piece = &g_array_index(pieces, struct piece, i);
        auto_fd int fd = segment_open(scope->store, piece->segment);
        if (fd < 0) {
            g_array_set_size(legs, 0); /* or threads might later fill in its blocks at once */
            break;
        }
        for (unsigned j = 0; j < piece->segment->blocks->len; j++) {
            const struct block_place *block = &g_array_index(piece->segment->blocks, struct block_place, j);
            int64_t start_ns = block->start_ns + piece->shift_ns, end_ns = block->end_ns + piece->shift_ns;
            if (block->type != BLOCK_RECORDS || start_ns > piece->to_ns || end_ns < piece->from_ns)
                continue;
            stretch_ns = start_ns > covered_ns ? MAX(start_ns, piece->from_ns) : stretch_ns;
            covered_ns = MIN(end_ns, piece->to_ns);
            g_array_append_vals(legs, &(struct leg){{i, j, stretch_ns}, size}, 1);
            size += block->size;
        }
    }
    return size;
}

/* All legs but the first. */
static GArray *plan_legs(const struct scope *scope, const struct shard *shard, unsigned count) {
    GArray *legs = g_array_new(FALSE, FALSE, sizeof(struct leg));
    uint64_t size = count > 1 ? list_blocks(scope, shard->wholes[RING_SCHED], legs) : 0;
    struct leg *all = (void *)legs->data;
    unsigned kept = 0;
    for (unsigned i = 1; i < legs->len && kept + 1 < count; i++)
        if (all[i].size_before >= size / count * (kept + 1))
            all[kept++] = all[i];
    for (unsigned i = 0; i + 1 < kept; i++)
        all[i].until = &all[i + 1].start;
    return g_array_set_size(legs, kept);
}

static void *run_leg(void *pointer) {
    struct leg *leg = pointer;
    timeline_read(leg->timeline, leg->until);
    return NULL;
}

GPtrArray *relay_walk(struct scope *scope, const struct shard *shard, uint64_t leg_size) {
    unsigned count = (unsigned)((cursor_unbroken_size(shard, RING_SCHED) + leg_size / 2) / leg_size);
    g_autoptr(GArray) legs = plan_legs(scope, shard, count);
    struct leg *all = (void *)legs->data;
    struct timeline *timeline = timeline_new(scope, shard, &(struct timeline_observer){.wants_spreads = true});
    for (unsigned i = 0; i < legs->len; i++) {
        all[i].timeline = timeline_new_ahead(timeline, all[i].start);
        all[i].thread = g_thread_new("leg", run_leg, &all[i]);
    }
    timeline_read(timeline, legs->len ? &all[0].start : NULL);
    for (unsigned i = 0; i < legs->len; i++) {
        g_thread_join(all[i].thread);
        if (!timeline_absorb(timeline, all[i].timeline))
            timeline_read(timeline, all[i].until);
    }
    return timeline_finish(timeline);
}
