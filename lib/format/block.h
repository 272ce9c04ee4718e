/* The block: the checksummed, compressed unit of which every file in a store is made. */
#pragma once

#include <zstd.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/doc.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ZSTD_CCtx, ZSTD_freeCCtx)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ZSTD_DCtx, ZSTD_freeDCtx)

enum {
    BLOCK_HEADER_SIZE = 64,
    BLOCK_PAYLOAD_MAX = 64 << 20
};

enum block_type {
    BLOCK_DOCUMENT = 1,
    BLOCK_DICTIONARY = 2,
    BLOCK_RECORDS = 3,
    BLOCK_INDEX = 4,
    BLOCK_CHUNK = 5,
    BLOCK_LOSS = 6, /* one LOST record; its header has the time of the loss, so that no query can skip it */
    BLOCK_ROLLUPS = 7,
};

/* A block's header. */
struct block_info {
    uint32_t type;
    uint32_t size;            /* on disk, with the header */
    uint32_t payload_size;    /* decompressed; set only when reading */
    int64_t start_ns, end_ns; /* the time that it covers, whether or not anything happened then */
    int64_t wall_offset_ns;
    struct boot_id boot;
};

/* Appends a whole block to `out`, and sets info->size. `zstd` may be NULL. */
void block_encode(struct block_info *info, struct span payload, ZSTD_CCtx *zstd, struct bytes *out);

/* Appends an empty block whose checksum is wrong, to stand for one that could not be read. Sets info->size. */
void block_encode_damaged(struct block_info *info, struct bytes *out);

/* Reads and checks the header at `offset`. -EBADMSG if there is none, -ENODATA at the end of the file. */
int block_read_header(int fd, uint64_t offset, struct block_info *ret_info);

/* Reads and checks a block, and appends its payload to `out`. `zstd` and `ret_info` may be NULL. */
int block_read(int fd, uint64_t offset, ZSTD_DCtx *zstd, struct bytes *out, struct block_info *ret_info);

/* Finds the first valid header at or after `offset`. -ENODATA if there is none. */
int block_find(int fd, uint64_t offset, uint64_t *ret_offset);

/* Appends a block that holds one document. */
void block_encode_document(struct block_info info, json_object *doc, struct bytes *out);

/* Reads a file that starts with such a block. `ret_info` may be NULL. */
int block_read_document(int fd, json_object **ret_doc, struct block_info *ret_info);
