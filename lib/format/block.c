#include "format/block.h"

#include <endian.h>
#include <errno.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/fd.h"

#define MAGIC "RSBK"

enum {
    CODEC_RAW,
    CODEC_ZSTD
};
enum {
    ZSTD_LEVEL = 1,
    ROLLUPS_ZSTD_LEVEL = 12,
    COMPRESS_FROM_BYTES = 64
};

/* As on disk; every number is little-endian. */
struct header {
    char magic[4];
    uint16_t header_check; /* lets a reader trust the times and the size without reading the payload */
    uint8_t type, codec;
    uint32_t stored_size, raw_size;
    uint64_t start_ns, end_ns, wall_offset_ns;
    struct boot_id boot;
    uint64_t checksum;
};
_Static_assert(sizeof(struct header) == BLOCK_HEADER_SIZE, "the block header is part of the format");

static uint64_t hash_header(const struct header *header) {
    return XXH3_64bits(&header->type, offsetof(struct header, checksum) - offsetof(struct header, type));
}

void block_encode(struct block_info *info, struct span payload, ZSTD_CCtx *zstd, struct bytes *out) {
    size_t raw_size = span_left(&payload), stored_size = raw_size, capacity = ZSTD_compressBound(raw_size);
    uint8_t *start = bytes_reserve(out, BLOCK_HEADER_SIZE + capacity), *stored = start + BLOCK_HEADER_SIZE;
    if (zstd && raw_size >= COMPRESS_FROM_BYTES)
        stored_size = MIN(ZSTD_compressCCtx(zstd, stored, capacity, payload.at, raw_size,
                                            info->type == BLOCK_ROLLUPS ? ROLLUPS_ZSTD_LEVEL : ZSTD_LEVEL),
                          raw_size);
    if (stored_size == raw_size && raw_size)
        memcpy(stored, payload.at, raw_size);

    struct header header = {
        .magic = MAGIC,
        .type = (uint8_t)info->type,
        .codec = stored_size < raw_size ? CODEC_ZSTD : CODEC_RAW,
        .stored_size = htole32((uint32_t)stored_size),
        .raw_size = htole32((uint32_t)raw_size),
        .start_ns = htole64((uint64_t)info->start_ns),
        .end_ns = htole64((uint64_t)info->end_ns),
        .wall_offset_ns = htole64((uint64_t)info->wall_offset_ns),
        .boot = info->boot,
    };
    uint64_t hash = hash_header(&header);
    header.header_check = htole16((uint16_t)hash);
    header.checksum = htole64(XXH3_64bits_withSeed(stored, stored_size, hash));
    memcpy(start, &header, sizeof header);
    info->size = (uint32_t)(BLOCK_HEADER_SIZE + stored_size);
    out->size += info->size;
}

void block_encode_damaged(struct block_info *info, struct bytes *out) {
    block_encode(info, span_of(NULL, 0), NULL, out);
    out->data[out->size - info->size + offsetof(struct header, checksum)] ^= 1;
}

static int read_header(int fd, uint64_t offset, struct header *header, struct block_info *ret_info) {
    int r = fd_read_at(fd, header, sizeof *header, offset);
    if (r < 0)
        return r;
    if (memcmp(header->magic, MAGIC, sizeof header->magic) != 0 ||
        le16toh(header->header_check) != (uint16_t)hash_header(header) ||
        le32toh(header->stored_size) > BLOCK_PAYLOAD_MAX || le32toh(header->raw_size) > BLOCK_PAYLOAD_MAX)
        return -EBADMSG;
    *ret_info = (struct block_info){
        .type = header->type,
        .size = BLOCK_HEADER_SIZE + le32toh(header->stored_size),
        .payload_size = le32toh(header->raw_size),
        .start_ns = (int64_t)le64toh(header->start_ns),
        .end_ns = (int64_t)le64toh(header->end_ns),
        .wall_offset_ns = (int64_t)le64toh(header->wall_offset_ns),
        .boot = header->boot,
    };
    return 0;
}

int block_read_header(int fd, uint64_t offset, struct block_info *ret_info) {
    struct header header;
    return read_header(fd, offset, &header, ret_info);
}

int block_read(int fd, uint64_t offset, ZSTD_DCtx *zstd, struct bytes *out, struct block_info *ret_info) {
    struct header header;
    struct block_info info;
    int r = read_header(fd, offset, &header, &info);
    if (r < 0)
        return r;
    size_t stored_size = le32toh(header.stored_size), raw_size = le32toh(header.raw_size);
    g_autofree uint8_t *stored = g_malloc(stored_size + 1);
    r = fd_read_at(fd, stored, stored_size, offset + BLOCK_HEADER_SIZE);
    if (r < 0)
        return r;
    if (le64toh(header.checksum) != XXH3_64bits_withSeed(stored, stored_size, hash_header(&header)))
        return -EBADMSG;

    if (header.codec == CODEC_RAW) {
        bytes_put(out, stored, stored_size);
    } else {
        uint8_t *raw = bytes_reserve(out, raw_size);
        size_t size = zstd ? ZSTD_decompressDCtx(zstd, raw, raw_size, stored, stored_size)
                           : ZSTD_decompress(raw, raw_size, stored, stored_size);
        if (header.codec != CODEC_ZSTD || size != raw_size)
            return -EBADMSG;
        out->size += size;
    }
    if (ret_info)
        *ret_info = info;
    return 0;
}

int block_find(int fd, uint64_t offset, uint64_t *ret_offset) {
    char buffer[16384];
    for (;;) {
        ssize_t size = pread(fd, buffer, sizeof buffer, (off_t)offset);
        if (size < BLOCK_HEADER_SIZE)
            return -ENODATA;
        const char *magic = memmem(buffer, (size_t)size, MAGIC, strlen(MAGIC));
        offset += magic ? (size_t)(magic - buffer) : (size_t)size - strlen(MAGIC);
        struct block_info info;
        if (magic && block_read_header(fd, offset, &info) == 0) {
            *ret_offset = offset;
            return 0;
        }
        offset++;
    }
}

void block_encode_document(struct block_info info, json_object *doc, struct bytes *out) {
    auto_bytes struct bytes cbor = {0};
    doc_encode(doc, &cbor);
    info.type = BLOCK_DOCUMENT;
    block_encode(&info, span_of(cbor.data, cbor.size), NULL, out);
}

int block_read_document(int fd, json_object **ret_doc, struct block_info *ret_info) {
    auto_bytes struct bytes cbor = {0};
    int r = block_read(fd, 0, NULL, &cbor, ret_info);
    if (r < 0)
        return r;
    struct span input = span_of(cbor.data, cbor.size);
    return doc_decode(&input, ret_doc);
}
