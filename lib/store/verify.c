#include "store/verify.h"

#include <sys/stat.h>

#include "format/decoder.h"

struct verifier {
    struct verification result;
    int fd;
    ZSTD_DCtx *zstd;
    struct bytes payload;
    struct dictionary dictionary;
    struct decoder decoder;
};

static bool decodes(struct verifier *verifier, const struct block_info *block) {
    struct span payload = span_of(verifier->payload.data, verifier->payload.size);
    if (block->type == BLOCK_DICTIONARY)
        return dictionary_load(&verifier->dictionary, payload) == 0;
    if (block->type != BLOCK_RECORDS && block->type != BLOCK_LOSS)
        return true;
    decoder_begin(&verifier->decoder, &verifier->dictionary, block->start_ns, payload);
    int r = 1;
    for (struct record record; r > 0;)
        r = decoder_next(&verifier->decoder, &record);
    return r == 0;
}

static struct coverage unix_time_range(const struct block_info *block) {
    return (struct coverage){(int64_t)((uint64_t)block->start_ns + (uint64_t)block->wall_offset_ns),
                             (int64_t)((uint64_t)block->end_ns + (uint64_t)block->wall_offset_ns)};
}

static void add_coverage(GArray *coverage, struct coverage time) {
    struct coverage *last = coverage->len ? &g_array_index(coverage, struct coverage, coverage->len - 1) : NULL;
    if (last && last->end_ns == time.start_ns)
        last->end_ns = time.end_ns;
    else
        g_array_append_val(coverage, time);
}

/* Returns where the next block starts. */
static uint64_t verify_block(struct verifier *verifier, uint64_t offset) {
    struct verification *result = &verifier->result;
    struct block_info block = {0};
    uint64_t left = result->size - offset, next = result->size;
    if (block_read_header(verifier->fd, offset, &block) < 0) {
        block_find(verifier->fd, offset + 1, &next);
        next = MIN(next, result->size);
        g_array_append_vals(result->faults, &(struct fault){left < BLOCK_HEADER_SIZE, offset, next - offset}, 1);
        return next;
    }
    struct coverage time = unix_time_range(&block);
    verifier->payload.size = 0;
    result->blocks++;
    if (block.size > left || block_read(verifier->fd, offset, verifier->zstd, &verifier->payload, NULL) < 0 ||
        !decodes(verifier, &block)) {
        struct fault fault = {block.size > left, offset, MIN(block.size, left), block.type, time.start_ns, time.end_ns};
        g_array_append_val(result->faults, fault);
    }
    if (block.type == BLOCK_RECORDS)
        add_coverage(result->coverage, time);
    result->is_closed = block.type == BLOCK_INDEX || (block.type == BLOCK_CHUNK && block.size == BLOCK_HEADER_SIZE) ||
                        ((block.type == BLOCK_DOCUMENT || block.type == BLOCK_ROLLUPS) && block.size == left);
    if (block.type != BLOCK_INDEX || block.size >= left)
        return offset + block.size;
    if (!segment_has_trailer(verifier->fd, offset + block.size, block.size))
        g_array_append_vals(result->faults,
                            &(struct fault){left - block.size < SEGMENT_TRAILER_SIZE, offset + block.size,
                                            left - block.size, BLOCK_INDEX},
                            1);
    return result->size;
}

static void list_references(const struct dictionary *dictionary, struct verification *result) {
    const GPtrArray *modules = dictionary->entries[ENTRY_MODULE];
    for (unsigned i = 0; modules && i < modules->len; i++) {
        const struct module *module = modules->pdata[i];
        if (module && module->object && module->kind != MODULE_JIT && module->kind != MODULE_RUNTIME)
            g_hash_table_insert(result->objects, g_strdup(module->object), g_strdup(module->path));
    }
    const GPtrArray *tasks = dictionary->entries[ENTRY_TASK];
    for (unsigned i = 0; tasks && i < tasks->len; i++) {
        const struct task_info *task = tasks->pdata[i];
        for (int k = 0; task && k < TASK_RUNS_MAX && task->runs[k]; k++)
            g_hash_table_add(result->runs, GUINT_TO_POINTER(task->runs[k]));
    }
}

struct verification verify_file(int fd) {
    g_autoptr(ZSTD_DCtx) zstd = ZSTD_createDCtx();
    struct stat status;
    struct verifier verifier = {{g_array_new(FALSE, FALSE, sizeof(struct fault)),
                                 g_array_new(FALSE, FALSE, sizeof(struct coverage)),
                                 g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                                 g_hash_table_new(NULL, NULL), fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0},
                                fd,
                                zstd};
    for (uint64_t offset = 0; offset < verifier.result.size;)
        offset = verify_block(&verifier, offset);
    list_references(&verifier.dictionary, &verifier.result);
    bytes_clear(&verifier.payload);
    dictionary_clear(&verifier.dictionary);
    decoder_clear(&verifier.decoder);
    return verifier.result;
}

void verification_clear(struct verification *verification) {
    g_clear_pointer(&verification->faults, g_array_unref);
    g_clear_pointer(&verification->coverage, g_array_unref);
    g_clear_pointer(&verification->objects, g_hash_table_unref);
    g_clear_pointer(&verification->runs, g_hash_table_unref);
}
