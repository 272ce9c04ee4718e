#include "import/perf_data_records.h"

#include <zstd.h>

#include "base/error.h"
#include "base/fd.h"
#include "perf/record.h"

enum {
    CHUNK_SIZE = 256 << 10,
    LAST_KERNEL_TYPE = PERF_DEFERRED_CHAIN_RECORD,
    TYPE_LIMIT = 256,
    /* After damage, so many headers in a row must make sense. */
    HEADERS_TO_TRUST = 4,
    LOOKAHEAD_SIZE = HEADERS_TO_TRUST << 16,
    /* What compressed records may unpack to. Each record or damaged byte among that counts STEP_COST bytes more. */
    ALLOWANCE_AT_FIRST = 256 << 20,
    ALLOWANCE_PER_BYTE = 8192,
    STEP_COST = 128
};

/* Bytes that have not been taken apart yet. */
struct window {
    struct bytes held;
    uint64_t payload_left; /* to be skipped */
    bool astray;           /* the next byte is not known to start a record */
};

struct stream {
    perf_raw_visitor *visit;
    void *context;
    struct perf_omissions *omissions;
    struct window file, inflated; /* a record may lie across two compressed ones */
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
    for (int i = 0; i < HEADERS_TO_TRUST && span_left(&input); i++)
        if (!peek_header(input, &header) || !is_known(header.type) || span_take(&input, header.size).failed)
            return false;
    return true;
}

static void consume(struct stream *stream, struct window *window, bool at_end);

static void inflate(struct stream *stream, struct span packed) {
    ZSTD_inBuffer in = {packed.at, span_left(&packed)};
    stream->allowance += ALLOWANCE_PER_BYTE * (int64_t)in.size;
    for (bool filled = false; (in.pos < in.size || filled) && stream->allowance >= 0;) {
        ZSTD_outBuffer out = {bytes_reserve(&stream->inflated.held, CHUNK_SIZE), CHUNK_SIZE};
        if (ZSTD_isError(ZSTD_decompressStream(stream->zstd, &out, &in))) {
            stream->omissions->damaged_bytes += in.size;
            ZSTD_DCtx_reset(stream->zstd, ZSTD_reset_session_only);
            consume(stream, &stream->inflated, true);
            return;
        }
        stream->inflated.held.size += out.pos;
        stream->allowance -= (int64_t)out.pos;
        filled = out.pos == out.size;
        consume(stream, &stream->inflated, false);
    }
}

static void take_record(struct stream *stream, struct window *window, uint32_t type, struct span raw) {
    struct span body = raw;
    span_take(&body, sizeof(struct perf_event_header));
    if (type == PERF_DATA_COMPRESSED || type == PERF_DATA_COMPRESSED2) {
        struct span packed = type == PERF_DATA_COMPRESSED ? body : span_take(&body, span_u64(&body));
        if (packed.failed || window == &stream->inflated)
            stream->omissions->damaged_records++;
        else
            inflate(stream, packed);
    } else if (type == PERF_DATA_AUXTRACE) {
        stream->omissions->trace_bytes += window->payload_left = span_u64(&body);
    } else if (type == PERF_DATA_TRACING_DATA) {
        window->payload_left = span_u32(&body);
    } else if (is_known(type)) {
        stream->visit(stream->context, raw);
    } else {
        stream->omissions->unknown_records++;
    }
}

static void consume(struct stream *stream, struct window *window, bool at_end) {
    struct span input = span_of(window->held.data, window->held.size);
    while (stream->allowance >= 0) {
        uint64_t skipped = MIN(window->payload_left, span_left(&input));
        span_take(&input, skipped);
        window->payload_left -= skipped;
        struct perf_event_header header;
        bool makes_sense = peek_header(input, &header);
        size_t needed = window->astray ? LOOKAHEAD_SIZE : makes_sense ? header.size : sizeof header;
        if (span_left(&input) < (at_end ? 1 : needed))
            break;
        stream->allowance -= window == &stream->inflated ? STEP_COST : 0;
        window->astray = window->astray ? !starts_records(input) : !makes_sense || header.size > span_left(&input);
        struct span raw = span_take(&input, window->astray ? 1 : header.size);
        if (window->astray)
            stream->omissions->damaged_bytes++;
        else
            take_record(stream, window, header.type, raw);
    }
    window->held.size = span_left(&input);
    if (window->held.size)
        memmove(window->held.data, input.at, window->held.size);
}

int perf_data_walk(int fd, uint64_t offset, uint64_t size, perf_raw_visitor *visit, void *context,
                   struct perf_omissions *omissions, GError **error) {
    struct stream stream = {visit, context, omissions, .zstd = ZSTD_createDCtx(), .allowance = ALLOWANCE_AT_FIRST};
    int r = 0;
    for (uint64_t done = 0; r == 0 && done < size && stream.allowance >= 0; done += CHUNK_SIZE) {
        size_t chunk = MIN(size - done, CHUNK_SIZE);
        r = fd_read_at(fd, bytes_reserve(&stream.file.held, chunk), chunk, offset + done);
        stream.file.held.size += r == 0 ? chunk : 0;
        consume(&stream, &stream.file, done + chunk == size);
    }
    consume(&stream, &stream.inflated, true);
    omissions->damaged_records += stream.file.payload_left > 0;
    bytes_clear(&stream.file.held);
    bytes_clear(&stream.inflated.held);
    ZSTD_freeDCtx(stream.zstd);
    if (r < 0)
        return error_set(error, -r, "it cannot be read: %s", g_strerror(-r));
    if (stream.allowance < 0)
        return error_set(error, E2BIG,
                         "its compressed records unpack to more than %d times their size; record without -z",
                         ALLOWANCE_PER_BYTE);
    return 0;
}
