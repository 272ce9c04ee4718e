/* Segment files as a reader finds them: which there are, what time each covers, and where its blocks lie.
 * A segment may be growing, torn by a crash or damaged, and may be deleted at any moment. */
#pragma once

#include "format/block.h"
#include "store/store.h"

struct block_place {
    uint64_t offset;
    uint32_t type, size;
    int64_t start_ns, end_ns;
};

struct segment {
    uint32_t cpu;
    enum ring_kind ring;
    uint64_t generation;
    struct boot_id boot;
    int64_t wall_offset_ns, start_ns, end_ns;
    uint64_t size;         /* of its file, when it was listed */
    uint64_t index_offset; /* 0 if it has no index: it is being written, or its writer died */
    bool damaged;          /* bytes that belong to no block were skipped */
    GArray *blocks;        /* struct block_place, once known */
};

/* The segments of one ring in one shard that hold a readable block, oldest first. */
GPtrArray *segment_list(const struct store *store, uint32_t cpu, enum ring_kind ring);

/* One segment of each generation, from the first shard that has it. A generation covers the same time on all CPUs,
 * so this is the ring's index. */
GPtrArray *segment_list_generations(const struct store *store, enum ring_kind ring);

/* As segment_list, but does not open the generations in `unwanted`, which maps their numbers to their segments in
 * another shard. Those get that segment's times, and a size of 0. */
GPtrArray *segment_list_except(const struct store *store, uint32_t cpu, enum ring_kind ring, GHashTable *unwanted);

/* For a store's `segment_cache`. With it, each folder is listed and each segment's time is read only once, so what is
 * written later may not be seen. It is for one thread. */
GHashTable *segment_cache_new(void);

/* For sorting pointers to segments. */
int segment_compare_generations(const void *left, const void *right);

/* Opens the file and fills segment->blocks. Returns a descriptor; -ENOENT if it has been deleted since. */
int segment_open(const struct store *store, struct segment *segment);

/* Whether damaged bytes just before a block may have held a dictionary. The segment must be open. */
bool segment_may_lack_dictionary(const struct segment *segment, unsigned block);

enum {
    SEGMENT_TRAILER_SIZE = 8
};

/* Whether the trailer of an index of that size lies at `offset`. */
bool segment_has_trailer(int fd, uint64_t offset, uint32_t index_size);

/* For the writer: adds a block to the payload of an index. `previous_end_ns` starts as 0. */
void segment_index_add(struct bytes *index, const struct block_info *block, int64_t previous_end_ns);

/* For the writer: appends the index block and the trailer that points to it. */
void segment_index_finish(const struct bytes *index, struct block_info span, ZSTD_CCtx *zstd, struct bytes *out);
