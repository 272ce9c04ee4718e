/* Writing and reading packed bytes and LEB128 numbers. Inline, since every record passes through here. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* A growable buffer. All zeros is an empty buffer. */
struct bytes {
    uint8_t *data;
    size_t size, capacity;
};

/* A view that is consumed from the front. Reading past its end yields zeros and sets `failed`. */
struct span {
    const uint8_t *at, *end;
    bool failed;
};

/* Marks a `struct bytes` that is cleared at the end of its scope. */
#define auto_bytes __attribute__((cleanup(bytes_clear)))

static inline void bytes_clear(struct bytes *bytes) {
    g_free(bytes->data);
    *bytes = (struct bytes){0};
}

/* Makes room for `more` bytes and returns where they go. The caller adds to `size`. */
static inline uint8_t *bytes_reserve(struct bytes *bytes, size_t more) {
    if (G_UNLIKELY(!bytes->data || bytes->capacity - bytes->size < more)) {
        bytes->capacity = MAX(2 * bytes->capacity, bytes->size + more + 64);
        bytes->data = g_realloc(bytes->data, bytes->capacity);
    }
    return bytes->data + bytes->size;
}

static inline void bytes_put(struct bytes *bytes, const void *data, size_t size) {
    if (size)
        memcpy(bytes_reserve(bytes, size), data, size);
    bytes->size += size;
}

/* Writes an unsigned LEB128 number, and returns its end. There must be room for 10 bytes. */
static inline uint8_t *number_write(uint8_t *at, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at = (uint8_t)value;
    return at + 1;
}

/* Zigzag: small numbers of either sign are short. */
static inline uint64_t number_from_signed(int64_t value) {
    return value < 0 ? ~((uint64_t)value << 1) : (uint64_t)value << 1;
}

static inline void bytes_put_number(struct bytes *bytes, uint64_t value) {
    const uint8_t *end = number_write(bytes_reserve(bytes, 10), value);
    bytes->size = (size_t)(end - bytes->data);
}

static inline void bytes_put_signed(struct bytes *bytes, int64_t value) {
    bytes_put_number(bytes, number_from_signed(value));
}

static inline struct span span_of(const void *data, size_t size) {
    return (struct span){.at = data, .end = size ? (const uint8_t *)data + size : data};
}

static inline size_t span_left(const struct span *span) {
    return (size_t)(span->end - span->at);
}

/* The next `size` bytes; an empty, failed span if there are fewer. */
static inline struct span span_take(struct span *span, uint64_t size) {
    if (size > span_left(span)) {
        *span = (struct span){.at = span->end, .end = span->end, .failed = true};
        return *span;
    }
    struct span taken = span_of(span->at, size);
    span->at = taken.end;
    return taken;
}

/* Copies the next `size` bytes, or zeros. */
static inline void span_read(struct span *span, void *ret_data, size_t size) {
    struct span taken = span_take(span, size);
    if (taken.failed)
        memset(ret_data, 0, size);
    else
        memcpy(ret_data, taken.at, size);
}

/* The next 64-bit word of a span, in the host's byte order; 0 at its end. */
static inline uint64_t span_u64(struct span *span) {
    uint64_t value;
    span_read(span, &value, sizeof value);
    return value;
}

static inline uint32_t span_u32(struct span *span) {
    uint32_t value;
    span_read(span, &value, sizeof value);
    return value;
}

static inline uint64_t span_number(struct span *span) {
    if (G_LIKELY(span->at < span->end && *span->at < 0x80))
        return *span->at++;
    uint64_t value = 0;
    for (unsigned shift = 0; span->at < span->end && shift < 64; shift += 7) {
        uint8_t byte = *span->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    span->failed = true;
    return 0;
}

static inline int64_t span_signed(struct span *span) {
    uint64_t value = span_number(span);
    return (int64_t)(value & 1 ? ~(value >> 1) : value >> 1);
}
