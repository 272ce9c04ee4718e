#include "store/verify.h"

#include <sys/stat.h>

#include "format/decoder.h"

struct inspector {
    struct inspection found;
    int fd;
    ZSTD_DCtx *zstd;
    struct bytes payload;
    struct dictionary dictionary;
    struct decoder decoder;
};

static bool decodes(struct inspector *inspector, const struct block_info *block) {
    struct span payload = span_of(inspector->payload.data, inspector->payload.size);
    if (block->type == BLOCK_DICTIONARY)
        return dictionary_load(&inspector->dictionary, payload) == 0;
    if (block->type != BLOCK_RECORDS && block->type != BLOCK_LOSS)
        return true;
    decoder_begin(&inspector->decoder, &inspector->dictionary, block->start_ns, payload);
    int r = 1;
    for (struct record record; r > 0;)
        r = decoder_next(&inspector->decoder, &record);
    return r == 0;
}

static struct coverage time_of(const struct block_info *block) {
    return (struct coverage){(int64_t)((uint64_t)block->start_ns + (uint64_t)block->wall_offset_ns),
                             (int64_t)((uint64_t)block->end_ns + (uint64_t)block->wall_offset_ns)};
}

static void cover(GArray *coverage, struct coverage time) {
    struct coverage *last = coverage->len ? &g_array_index(coverage, struct coverage, coverage->len - 1) : NULL;
    if (last && last->end_ns == time.start_ns)
        last->end_ns = time.end_ns;
    else
        g_array_append_val(coverage, time);
}

/* Returns where the next block starts. */
static uint64_t inspect_block(struct inspector *inspector, uint64_t offset) {
    struct inspection *found = &inspector->found;
    struct block_info block = {0};
    uint64_t left = found->size - offset, next = found->size;
    if (block_read_header(inspector->fd, offset, &block) < 0) {
        block_find(inspector->fd, offset + 1, &next);
        next = MIN(next, found->size);
        g_array_append_vals(found->faults, &(struct fault){left < BLOCK_HEADER_SIZE, offset, next - offset}, 1);
        return next;
    }
    struct coverage time = time_of(&block);
    inspector->payload.size = 0;
    found->blocks++;
    if (block.size > left || block_read(inspector->fd, offset, inspector->zstd, &inspector->payload, NULL) < 0 ||
        !decodes(inspector, &block)) {
        struct fault fault = {block.size > left, offset, MIN(block.size, left), block.type, time.start_ns, time.end_ns};
        g_array_append_val(found->faults, fault);
    }
    if (block.type == BLOCK_RECORDS)
        cover(found->coverage, time);
    found->is_closed = block.type == BLOCK_INDEX || (block.type == BLOCK_CHUNK && block.size == BLOCK_HEADER_SIZE) ||
                       (block.type == BLOCK_DOCUMENT && block.size == left);
    if (block.type != BLOCK_INDEX || block.size >= left)
        return offset + block.size;
    if (!segment_has_trailer(inspector->fd, offset + block.size, block.size))
        g_array_append_vals(found->faults,
                            &(struct fault){left - block.size < SEGMENT_TRAILER_SIZE, offset + block.size,
                                            left - block.size, BLOCK_INDEX},
                            1);
    return found->size;
}

static void list_objects(const struct dictionary *dictionary, GHashTable *objects) {
    const GPtrArray *modules = dictionary->entries[ENTRY_MODULE];
    for (unsigned i = 0; modules && i < modules->len; i++) {
        const struct module *module = modules->pdata[i];
        if (module && module->object && module->kind != MODULE_JIT)
            g_hash_table_insert(objects, g_strdup(module->object), g_strdup(module->path));
    }
}

static void list_runs(const struct dictionary *dictionary, GHashTable *runs) {
    const GPtrArray *tasks = dictionary->entries[ENTRY_TASK];
    for (unsigned i = 0; tasks && i < tasks->len; i++) {
        const struct task_info *task = tasks->pdata[i];
        for (int k = 0; task && k < TASK_RUNS_MAX && task->runs[k]; k++)
            g_hash_table_add(runs, GUINT_TO_POINTER(task->runs[k]));
    }
}

struct inspection inspect_file(int fd) {
    g_autoptr(ZSTD_DCtx) zstd = ZSTD_createDCtx();
    struct stat status;
    struct inspector inspector = {
        {g_array_new(FALSE, FALSE, sizeof(struct fault)), g_array_new(FALSE, FALSE, sizeof(struct coverage)),
         g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free), g_hash_table_new(NULL, NULL),
         fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0},
        fd,
        zstd};
    for (uint64_t offset = 0; offset < inspector.found.size;)
        offset = inspect_block(&inspector, offset);
    list_objects(&inspector.dictionary, inspector.found.objects);
    list_runs(&inspector.dictionary, inspector.found.runs);
    bytes_clear(&inspector.payload);
    dictionary_clear(&inspector.dictionary);
    decoder_clear(&inspector.decoder);
    return inspector.found;
}

void inspection_clear(struct inspection *inspection) {
    g_clear_pointer(&inspection->faults, g_array_unref);
    g_clear_pointer(&inspection->coverage, g_array_unref);
    g_clear_pointer(&inspection->objects, g_hash_table_unref);
    g_clear_pointer(&inspection->runs, g_hash_table_unref);
}
