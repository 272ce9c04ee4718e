#include "writer/object_writer.h"

#include <errno.h>
#include <stdio.h>

#include "base/fd.h"
#include "format/block.h"

enum {
    CHUNK_SIZE = 1 << 20
};

struct object_writer {
    const struct store *store;
    struct retention *retention;
    char *key, *name, *scratch_name;
    enum object_part part;
    int fd;
    uint64_t size;
    bool committed;
    bool charge_at_end; /* charged once, so that nothing is evicted for a part that will not fit */
    ZSTD_CCtx *zstd;
    struct bytes chunk, block;
};

int object_writer_new(const struct store *store, struct retention *retention, const char *key, enum object_part part,
                      const uid_t *readers, struct object_writer **ret_writer) {
    if (!retention_begin_object(retention, key))
        return -ENOENT;
    g_autoptr(object_writer) writer = g_new(struct object_writer, 1);
    *writer = (struct object_writer){store,
                                     retention,
                                     g_strdup(key),
                                     object_file_name(key, part),
                                     object_scratch_name(key, part),
                                     part,
                                     .zstd = ZSTD_createCCtx()};
    writer->fd = readers ? store_create_private_file(store, writer->scratch_name, readers)
                         : store_create_file(store, writer->scratch_name);
    if (writer->fd < 0)
        return writer->fd;
    *ret_writer = g_steal_pointer(&writer);
    return 0;
}

static int write_chunk(struct object_writer *writer) {
    bool is_last = writer->chunk.size == 0;
    block_encode(&(struct block_info){.type = BLOCK_CHUNK}, span_of(writer->chunk.data, writer->chunk.size),
                 writer->zstd, &writer->block);
    writer->chunk.size = 0;
    if (writer->charge_at_end && !is_last)
        return 0;
    int r = retention_charge_object(writer->retention, writer->part, writer->size, writer->size + writer->block.size);
    if (r < 0)
        return r;
    writer->size += writer->block.size;
    r = fd_write_all(writer->fd, writer->block.data, writer->block.size);
    writer->block.size = 0;
    return r;
}

int object_writer_append(struct object_writer *writer, const void *data, size_t size) {
    for (struct span input = span_of(data, size); span_left(&input);) {
        struct span slice = span_take(&input, MIN(span_left(&input), CHUNK_SIZE - writer->chunk.size));
        bytes_put(&writer->chunk, slice.at, span_left(&slice));
        int r = writer->chunk.size == CHUNK_SIZE ? write_chunk(writer) : 0;
        if (r < 0)
            return r;
    }
    return 0;
}

int object_writer_commit(struct object_writer *writer) {
    int r = (writer->chunk.size ? write_chunk(writer) : 0) ?: write_chunk(writer); /* an empty chunk ends the part */
    if (r == 0 && renameat(writer->store->fd, writer->scratch_name, writer->store->fd, writer->name) < 0)
        r = -errno;
    writer->committed = r == 0;
    if (writer->committed)
        syncer_add(writer->store->syncer, writer->name);
    return r;
}

void object_writer_free(struct object_writer *writer) {
    if (!writer)
        return;
    fd_close(&writer->fd);
    retention_end_object(writer->retention, writer->key, writer->part, writer->size, writer->committed);
    ZSTD_freeCCtx(writer->zstd);
    bytes_clear(&writer->chunk);
    bytes_clear(&writer->block);
    g_free(writer->key);
    g_free(writer->name);
    g_free(writer->scratch_name);
    g_free(writer);
}

int object_write(const struct store *store, struct retention *retention, const char *key, enum object_part part,
                 const uid_t *readers, const struct bytes *contents) {
    g_autoptr(object_writer) writer = NULL;
    int r = object_writer_new(store, retention, key, part, readers, &writer);
    if (r < 0)
        return r;
    writer->charge_at_end = true;
    return object_writer_append(writer, contents->data, contents->size) ?: object_writer_commit(writer);
}
