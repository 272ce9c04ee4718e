#include "import/perf_data_records.h"

#include <zstd.h>

#include "base/error.h"
#include "base/fd.h"
#include "perf/record.h"

enum {
    CHUNK_SIZE = 256 << 10,
    LAST_KERNEL_TYPE = PERF_DEFERRED_CHAIN_RECORD,
    TYPE_LIMIT = 256,
    /* After damage, this many consecutive headers must be valid. */
    HEADERS_TO_RESYNC = 4,
    LOOKAHEAD_SIZE = HEADERS_TO_RESYNC << 16,
    /* Limits decompressed bytes. Each decompressed record or damaged byte costs STEP_COST bytes more. */
    INITIAL_ALLOWANCE = 256 << 20,
    ALLOWANCE_PER_BYTE = 8192,
    STEP_COST = 128
};

/* Bytes that have not been parsed yet. */
struct record_buffer {
    struct bytes bytes;
    uint64_t payload_left; /* to be skipped */
    bool out_of_sync;      /* the next byte is not known to start a record */
};

struct record_walker {
    perf_raw_visitor *visit;
    void *context;
    struct perf_omissions *omissions;
    struct record_buffer file, decompressed; /* a record may span two compressed ones */
    ZSTD_DCtx *zstd;
    int64_t allowance; /* the walk ends once it is negative */
};

static bool is_known(uint32_t type) {
    return type <= LAST_KERNEL_TYPE || (type >= PERF_DATA_ATTR && type <= PERF_DATA_COMPRESSED2);
}

static bool peek_header(struct span input, struct perf_event_header *header) {
    span_read(&input, header, sizeof *header);
    return header->type && header->type < TYPE_LIMIT && header->size >= sizeof *header &&
           (header->type >= PERF_DATA_ATTR || header->size % sizeof(uint64_t) == 0);
}

static bool starts_records(struct span input) {
    struct perf_event_header header;
    for (int i = 0; i < HEADERS_TO_RESYNC && span_left(&input); i++)
        if (!peek_header(input, &header) || !is_known(header.type) || span_take(&input, header.size).failed)
            return false;
    return true;
}

static void consume(struct record_walker *walker, struct record_buffer *buffer, bool at_end);

static void decompress(struct record_walker *walker, struct span packed) {
    ZSTD_inBuffer in = {packed.at, span_left(&packed)};
    walker->allowance += ALLOWANCE_PER_BYTE * (int64_t)in.size;
    for (bool filled = false; (in.pos < in.size || filled) && walker->allowance >= 0;) {
        ZSTD_outBuffer out = {bytes_reserve(&walker->decompressed.bytes, CHUNK_SIZE), CHUNK_SIZE};
        if (ZSTD_isError(ZSTD_decompressStream(walker->zstd, &out, &in))) {
            walker->omissions->damaged_bytes += in.size;
            ZSTD_DCtx_reset(walker->zstd, ZSTD_reset_session_only);
            consume(walker, &walker->decompressed, true);
            return;
        }
        walker->decompressed.bytes.size += out.pos;
        walker->allowance -= (int64_t)out.pos;
        filled = out.pos == out.size;
        consume(walker, &walker->decompressed, false);
    }
}

static void handle_record(struct record_walker *walker, struct record_buffer *buffer, uint32_t type, struct span raw) {
    struct span payload = raw;
    span_take(&payload, sizeof(struct perf_event_header));
    if (type == PERF_DATA_COMPRESSED || type == PERF_DATA_COMPRESSED2) {
        struct span packed = type == PERF_DATA_COMPRESSED ? payload : span_take(&payload, span_u64(&payload));
        if (packed.failed || buffer == &walker->decompressed)
            walker->omissions->damaged_records++;
        else
            decompress(walker, packed);
    } else if (type == PERF_DATA_AUXTRACE) {
        walker->omissions->trace_bytes += buffer->payload_left = span_u64(&payload);
    } else if (type == PERF_DATA_TRACING_DATA) {
        buffer->payload_left = span_u32(&payload);
    } else if (is_known(type)) {
        walker->visit(walker->context, raw);
    } else {
        walker->omissions->unknown_records++;
    }
}

static void consume(struct record_walker *walker, struct record_buffer *buffer, bool at_end) {
    struct span input = span_of(buffer->bytes.data, buffer->bytes.size);
    while (walker->allowance >= 0) {
        uint64_t skipped = MIN(buffer->payload_left, span_left(&input));
        span_take(&input, skipped);
        buffer->payload_left -= skipped;
        struct perf_event_header header;
        bool is_valid = peek_header(input, &header);
        size_t needed = buffer->out_of_sync ? LOOKAHEAD_SIZE : is_valid ? header.size : sizeof header;
        if (span_left(&input) < (at_end ? 1 : needed))
            break;
        walker->allowance -= buffer == &walker->decompressed ? STEP_COST : 0;
        buffer->out_of_sync =
            buffer->out_of_sync ? !starts_records(input) : !is_valid || header.size > span_left(&input);
        struct span raw = span_take(&input, buffer->out_of_sync ? 1 : header.size);
        if (buffer->out_of_sync)
            walker->omissions->damaged_bytes++;
        else
            handle_record(walker, buffer, header.type, raw);
    }
    buffer->bytes.size = span_left(&input);
    if (buffer->bytes.size)
        memmove(buffer->bytes.data, input.at, buffer->bytes.size);
}

int perf_data_walk(int fd, uint64_t offset, uint64_t size, perf_raw_visitor *visit, void *context,
                   struct perf_omissions *omissions, GError **error) {
    struct record_walker walker = {visit, context, omissions, .zstd = ZSTD_createDCtx(),
                                   .allowance = INITIAL_ALLOWANCE};
    int r = 0;
    for (uint64_t done = 0; r == 0 && done < size && walker.allowance >= 0; done += CHUNK_SIZE) {
        size_t chunk = MIN(size - done, CHUNK_SIZE);
        r = fd_read_at(fd, bytes_reserve(&walker.file.bytes, chunk), chunk, offset + done);
        walker.file.bytes.size += r == 0 ? chunk : 0;
        consume(&walker, &walker.file, done + chunk == size);
    }
    consume(&walker, &walker.decompressed, true);
    omissions->damaged_records += walker.file.payload_left > 0;
    bytes_clear(&walker.file.bytes);
    bytes_clear(&walker.decompressed.bytes);
    ZSTD_freeDCtx(walker.zstd);
    if (r < 0)
        return error_set(error, -r, "it cannot be read: %s", g_strerror(-r));
    if (walker.allowance < 0)
        return error_set(error, E2BIG,
                         "its compressed records unpack to more than %d times their size; record without -z",
                         ALLOWANCE_PER_BYTE);
    return 0;
}
