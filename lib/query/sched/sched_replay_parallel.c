#include "query/sched/sched_replay_parallel.h"

#include "base/cpu_count.h"
#include "base/fd.h"
#include "base/units.h"

/* Reading less than this takes less time than starting a thread. */
#define CHUNK_SIZE_MIN (128 * KIB)

/* CPUs differ in speed, so a share this large is cut finer, and the faster CPUs take more of it. */
#define LONG_SHARE_SIZE (4 * MIB)
enum {
    CHUNKS_PER_LONG_SHARE = 4
};

struct replay_chunk {
    struct cursor_place start;
    uint64_t size_before;
    const struct cursor_place *until; /* NULL for the last */
    struct replay *replay;
    GThread *thread;
};

uint64_t sched_replay_chunk_size(const struct query_plan *plan) {
    uint64_t size = 0;
    for (const struct shard *shard = plan->shards; shard < plan->shards + plan->shard_count; shard++)
        size += shard->selected ? cursor_whole_size(shard, RING_SCHED) : 0;
    uint64_t share = size / usable_cpu_count();
    return share < size && share >= LONG_SHARE_SIZE ? share / CHUNKS_PER_LONG_SHARE : MAX(share, CHUNK_SIZE_MIN);
}

/* Appends a chunk for each block that is to be read, and returns their total size. */
static uint64_t list_blocks(const struct query_plan *plan, const GArray *ranges, GArray *chunks) {
    uint64_t size = 0;
    int64_t contiguous_ns = 0, covered_ns = INT64_MIN;
    for (unsigned i = 0; i < ranges->len; i++) {
        const struct segment_range *range = &g_array_index(ranges, struct segment_range, i);
        auto_fd int fd = segment_open(plan->store, range->segment);
        if (fd < 0) {
            g_array_set_size(chunks, 0); /* or several threads might later load its block index at once */
            break;
        }
        for (unsigned j = 0; j < range->segment->blocks->len; j++) {
            const struct block_place *block = &g_array_index(range->segment->blocks, struct block_place, j);
            int64_t start_ns = block->start_ns + range->shift_ns, end_ns = block->end_ns + range->shift_ns;
            if (block->type != BLOCK_RECORDS || start_ns > range->to_ns || end_ns < range->from_ns)
                continue;
            contiguous_ns = start_ns > covered_ns ? MAX(start_ns, range->from_ns) : contiguous_ns;
            covered_ns = MIN(end_ns, range->to_ns);
            g_array_append_vals(chunks, &(struct replay_chunk){{i, j, contiguous_ns}, size}, 1);
            size += block->size;
        }
    }
    return size;
}

/* All chunks but the first. */
static GArray *plan_chunks(const struct query_plan *plan, const struct shard *shard, unsigned count) {
    GArray *chunks = g_array_new(FALSE, FALSE, sizeof(struct replay_chunk));
    uint64_t size = count > 1 ? list_blocks(plan, shard->full_ranges[RING_SCHED], chunks) : 0;
    struct replay_chunk *all = (void *)chunks->data;
    unsigned kept = 0;
    for (unsigned i = 1; i < chunks->len && kept + 1 < count; i++)
        if (all[i].size_before >= size / count * (kept + 1))
            all[kept++] = all[i];
    for (unsigned i = 0; i + 1 < kept; i++)
        all[i].until = &all[i + 1].start;
    return g_array_set_size(chunks, kept);
}

static void *run_chunk(void *pointer) {
    struct replay_chunk *chunk = pointer;
    replay_read(chunk->replay, chunk->until);
    return NULL;
}

GPtrArray *sched_replay_parallel(struct query_plan *plan, const struct shard *shard, uint64_t chunk_size) {
    unsigned count = (unsigned)((cursor_whole_size(shard, RING_SCHED) + chunk_size / 2) / chunk_size);
    g_autoptr(GArray) chunks = plan_chunks(plan, shard, count);
    struct replay_chunk *all = (void *)chunks->data;
    struct replay *replay = replay_new(plan, shard, &(struct sched_observer){.wants_histograms = true});
    for (unsigned i = 0; i < chunks->len; i++) {
        all[i].replay = replay_new_ahead(replay, all[i].start);
        all[i].thread = g_thread_new("replay", run_chunk, &all[i]);
    }
    replay_read(replay, chunks->len ? &all[0].start : NULL);
    for (unsigned i = 0; i < chunks->len; i++) {
        g_thread_join(all[i].thread);
        if (!replay_merge(replay, all[i].replay))
            replay_read(replay, all[i].until);
    }
    return replay_finish(replay);
}
