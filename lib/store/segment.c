#include "store/segment.h"

#include <endian.h>
#include <errno.h>

#include "base/fd.h"
#include "base/order.h"

#define TRAILER_MAGIC "RSIX"

struct trailer {
    uint32_t index_size; /* little-endian */
    char magic[4];
};
_Static_assert(sizeof(struct trailer) == SEGMENT_TRAILER_SIZE, "the trailer is part of the format");

void segment_index_add(struct bytes *index, const struct block_info *block, int64_t previous_end_ns) {
    bytes_put_number(index, block->type);
    bytes_put_number(index, block->size);
    bytes_put_signed(index, block->start_ns - previous_end_ns);
    bytes_put_signed(index, block->end_ns - block->start_ns);
}

void segment_index_finish(const struct bytes *index, struct block_info span, ZSTD_CCtx *zstd, struct bytes *out) {
    span.type = BLOCK_INDEX;
    block_encode(&span, span_of(index->data, index->size), zstd, out);
    bytes_put(out, &(struct trailer){htole32(span.size), TRAILER_MAGIC}, sizeof(struct trailer));
}

bool segment_has_trailer(int fd, uint64_t offset, uint32_t index_size) {
    struct trailer found, wanted = {htole32(index_size), TRAILER_MAGIC};
    return fd_read_at(fd, &found, sizeof found, offset) == 0 && memcmp(&found, &wanted, sizeof found) == 0;
}

static void segment_free(void *pointer) {
    struct segment *segment = pointer;
    g_clear_pointer(&segment->blocks, g_array_unref);
    g_free(segment);
}

static void extend_time_range(struct segment *segment, const struct block_info *block) {
    if (segment->end_ns == 0) {
        segment->boot = block->boot;
        segment->wall_offset_ns = block->wall_offset_ns;
        segment->start_ns = block->start_ns;
    }
    segment->start_ns = MIN(segment->start_ns, block->start_ns);
    segment->end_ns = MAX(segment->end_ns, block->end_ns);
}

static uint64_t file_size(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

static void walk_blocks(struct segment *segment, int fd) {
    uint64_t size = file_size(fd);
    segment->blocks = g_array_new(FALSE, FALSE, sizeof(struct block_place));
    for (uint64_t offset = 0; offset + BLOCK_HEADER_SIZE <= size;) {
        struct block_info block;
        if (block_read_header(fd, offset, &block) < 0) {
            segment->damaged = true;
            if (block_find(fd, offset + 1, &offset) < 0)
                break;
            continue;
        }
        if (offset + block.size > size || block.type == BLOCK_INDEX)
            break;
        struct block_place location = {offset, block.type, block.size, block.start_ns, block.end_ns};
        g_array_append_val(segment->blocks, location);
        extend_time_range(segment, &block);
        offset += block.size;
    }
}

static bool find_index(struct segment *segment, int fd) {
    uint64_t size = segment->size = file_size(fd);
    struct trailer trailer;
    if (size < sizeof trailer || fd_read_at(fd, &trailer, sizeof trailer, size - sizeof trailer) < 0 ||
        memcmp(trailer.magic, TRAILER_MAGIC, sizeof trailer.magic) != 0 ||
        le32toh(trailer.index_size) >= size - sizeof trailer)
        return false;
    uint64_t offset = size - sizeof trailer - le32toh(trailer.index_size);
    struct block_info index;
    if (block_read_header(fd, offset, &index) < 0 || index.type != BLOCK_INDEX)
        return false;
    segment->index_offset = offset;
    extend_time_range(segment, &index);
    return true;
}

static int load_index(struct segment *segment, int fd) {
    auto_bytes struct bytes payload = {0};
    int r = block_read(fd, segment->index_offset, NULL, &payload, NULL);
    if (r < 0)
        return r;
    g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(struct block_place));
    struct block_place location = {0};
    for (struct span index = span_of(payload.data, payload.size); span_left(&index); location.offset += location.size) {
        location.type = (uint32_t)span_number(&index);
        location.size = (uint32_t)span_number(&index);
        if (__builtin_add_overflow(location.end_ns, span_signed(&index), &location.start_ns) ||
            __builtin_add_overflow(location.start_ns, span_signed(&index), &location.end_ns) || index.failed)
            return -EBADMSG;
        g_array_append_val(blocks, location);
    }
    if (location.offset != segment->index_offset)
        return -EBADMSG;
    segment->blocks = g_steal_pointer(&blocks);
    return 0;
}

static int open_file(const struct store *store, const struct segment *segment) {
    g_autofree char *name = store_segment_name(segment->cpu, segment->ring, segment->generation);
    return store_open_file(store, name);
}

int segment_open(const struct store *store, struct segment *segment) {
    int fd = open_file(store, segment);
    if (fd >= 0 && !segment->blocks && load_index(segment, fd) < 0)
        walk_blocks(segment, fd);
    return fd;
}

bool segment_may_lack_dictionary(const struct segment *segment, unsigned block) {
    const struct block_place *after = &g_array_index(segment->blocks, struct block_place, block);
    if (!block)
        return after->offset && after->type != BLOCK_DICTIONARY;
    /* A damaged range between two dictionary blocks normally held only the first one's records. */
    return after[-1].offset + after[-1].size != after->offset &&
           (after[-1].type != BLOCK_DICTIONARY || after->type != BLOCK_DICTIONARY);
}

/* The segments that a shard's folder names, none of them opened yet. */
static GPtrArray *list_names(const struct store *store, uint32_t cpu) {
    GPtrArray *segments = g_ptr_array_new_with_free_func(segment_free);
    g_autofree char *shard = store_shard_name(cpu);
    g_autoptr(GPtrArray) names = store_list_folder(store, shard);
    for (unsigned i = 0; names && i < names->len; i++) {
        struct segment found = {.cpu = cpu};
        if (store_parse_segment_name(names->pdata[i], &found.ring, &found.generation))
            g_ptr_array_add(segments, g_memdup2(&found, sizeof found));
    }
    return segments;
}

GHashTable *segment_cache_new(void) {
    return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
}

static GPtrArray *list_shard(const struct store *store, uint32_t cpu) {
    if (!store->segment_cache)
        return list_names(store, cpu);
    if (!g_hash_table_contains(store->segment_cache, GUINT_TO_POINTER(cpu)))
        g_hash_table_insert(store->segment_cache, GUINT_TO_POINTER(cpu), list_names(store, cpu));
    return g_ptr_array_ref(g_hash_table_lookup(store->segment_cache, GUINT_TO_POINTER(cpu)));
}

GPtrArray *segment_list_except(const struct store *store, uint32_t cpu, enum ring_kind ring, GHashTable *unwanted) {
    GPtrArray *segments = g_ptr_array_new_with_free_func(segment_free);
    g_autoptr(GPtrArray) all = list_shard(store, cpu);
    for (unsigned i = 0; i < all->len; i++) {
        struct segment *listed = all->pdata[i];
        if (listed->ring != ring)
            continue;
        const struct segment *other = unwanted ? g_hash_table_lookup(unwanted, &listed->generation) : NULL;
        auto_fd int fd = other || listed->size ? -1 : open_file(store, listed);
        if (fd >= 0 && !find_index(listed, fd))
            walk_blocks(listed, fd);
        struct segment found = other ? (struct segment){cpu,
                                                        ring,
                                                        other->generation,
                                                        other->boot,
                                                        other->wall_offset_ns,
                                                        other->start_ns,
                                                        other->end_ns}
                                     : *listed;
        if (found.end_ns <= 0)
            continue;
        found.blocks = found.blocks ? g_array_ref(found.blocks) : NULL;
        g_ptr_array_add(segments, g_memdup2(&found, sizeof found));
    }
    return segments;
}

GPtrArray *segment_list(const struct store *store, uint32_t cpu, enum ring_kind ring) {
    return segment_list_except(store, cpu, ring, NULL);
}

int segment_compare_generations(const void *left, const void *right) {
    const struct segment *a = *(void *const *)left, *b = *(void *const *)right;
    return ORDER_OF(a->generation, b->generation);
}

GPtrArray *segment_list_generations(const struct store *store, enum ring_kind ring) {
    GPtrArray *all = g_ptr_array_new_with_free_func(segment_free);
    g_autoptr(GHashTable) known = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(idset) cpus = store_list_shards(store);
    for (unsigned i = 0; i < cpus->count; i++) {
        g_autoptr(GPtrArray) segments = segment_list_except(store, cpus->ids[i], ring, known);
        for (unsigned j = segments->len; j-- > 0;) {
            struct segment *segment = segments->pdata[j];
            if (g_hash_table_contains(known, &segment->generation))
                continue;
            g_hash_table_insert(known, &segment->generation, segment);
            g_ptr_array_add(all, g_ptr_array_steal_index_fast(segments, j));
        }
    }
    g_ptr_array_sort(all, segment_compare_generations);
    return all;
}
