/* Records to and from the payload of a block. The payload has two columns: `fields`, which repeat and compress
 * to almost nothing, and `times`, which do not. Each block decodes without any other but the dictionary. */
#pragma once

#include "store/dictionary.h"

/* What both sides remember within a block, so that a switch need not repeat what earlier records have said. */
struct codec {
    int64_t time_ns;
    uint32_t running;           /* the id of the task on the core */
    uint32_t block;             /* counts blocks; stamps the recollections that are current */
    struct recollection *tasks; /* by task id */
    size_t task_capacity;

    struct dictionary_writer *writer; /* encoding */
    struct bytes fields_out, times_out;

    struct dictionary *dictionary; /* decoding */
    struct span fields_in, times_in;
};

/* Starts a new block that begins at `start_ns`. */
void codec_begin_encoding(struct codec *codec, struct dictionary_writer *writer, int64_t start_ns);

/* Adds a record. One that is older than the last is moved up to it. */
void codec_encode(struct codec *codec, const struct record *record);

/* The size of the block's payload so far. */
static inline size_t codec_encoded_size(const struct codec *codec) {
    return codec->fields_out.size + codec->times_out.size;
}

/* Appends the payload to `out`. */
void codec_finish_encoding(const struct codec *codec, struct bytes *out);

/* Starts on a payload, which must outlive the decoding. */
void codec_begin_decoding(struct codec *codec, struct dictionary *dictionary, int64_t start_ns, struct span payload);

/* The next record of a known type: 1, or 0 at the end, or -EBADMSG. Pointers in it live as long as the dictionary. */
int codec_decode(struct codec *codec, struct record *record);

/* How much of the payload is still to be decoded. */
static inline size_t codec_undecoded_size(const struct codec *codec) {
    return span_left(&codec->fields_in) + span_left(&codec->times_in);
}

void codec_clear(struct codec *codec);
