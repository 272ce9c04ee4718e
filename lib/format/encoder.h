/* Encodes records into the payload of a block. */
#pragma once

#include "format/dictionary_writer.h"
#include "format/queued_record.h"

/* All zeros is an encoder with no block. */
struct encoder {
    struct delta_state delta;
    struct dictionary_writer *dictionary;
    struct bytes fields, times;
};

/* Starts a new block that begins at `start_ns`. */
void encoder_begin(struct encoder *encoder, struct dictionary_writer *dictionary, int64_t start_ns);

/* Adds a record. If it is older than the previous record, it gets that record's time. */
void encoder_add(struct encoder *encoder, const struct record *record);

/* Adds records whose entries are ids of the segment. */
void encoder_add_queued(struct encoder *encoder, const struct queued_record *records, size_t count);

/* The size of the block's payload so far. */
static inline size_t encoder_size(const struct encoder *encoder) {
    return encoder->fields.size + encoder->times.size;
}

/* Appends the payload to `out`. */
void encoder_finish(const struct encoder *encoder, struct bytes *out);

void encoder_clear(struct encoder *encoder);
