/* Writes the segments of one ring in one shard. The caller decides where blocks end. One thread at a time may use a
 * writer; those of different shards may run in parallel. A failed write is recorded as a loss in a later block. */
#pragma once

#include <stdatomic.h>

#include "base/idset.h"
#include "format/encoder.h"
#include "writer/retention.h"

/* State shared by the writers of one ring in all shards. Only the atomic fields change while any of them is writing. */
struct ring_generation {
    const struct store *store;
    struct retention *retention;
    enum ring_kind kind;
    struct boot_id boot;
    int64_t wall_offset_ns;
    uint64_t number;
    struct idset *cpus; /* those that have been recorded in it */

    _Atomic uint64_t size, dictionary_items;
    _Atomic bool broken; /* a write failed, so that dictionaries in memory no longer match those on disk */
};

/* A thread's buffers for writing blocks. Initialise with zeros. */
struct compress_scratch {
    ZSTD_CCtx *zstd;
    struct bytes payload, out;
};

void compress_scratch_clear(struct compress_scratch *scratch);

struct loss {
    int64_t start_ns, end_ns; /* both 0 if there is none */
    uint64_t count;
};

struct segment_writer {
    struct ring_generation *generation;
    uint32_t cpu;
    char *siblings;

    int64_t block_start_ns;
    struct encoder encoder;

    int fd;              /* starts as -1 */
    _Atomic int failure; /* of the last write. The file left behind blocks a new segment in this generation */
    _Atomic uint64_t unwritten_count; /* for other threads: the loss of LOST_ON_DISK that is not yet on disk */
    _Atomic int64_t unwritten_since_ns;
    uint64_t size, dictionary_items;
    int64_t start_ns, end_ns, last_block_end_ns;
    struct dictionary_writer dictionary;
    struct bytes index;

    /* Losses not yet on disk, merged by kind. Throttles are kept separate, up to a limit, since a tickless CPU has
     * brief ones all the time. */
    struct loss losses[LOST_KIND_COUNT];
    GArray *throttles; /* NULL if there are none */
};

/* Starts a block. Whole records then go straight to the encoder. */
void segment_writer_begin_block(struct segment_writer *writer, int64_t start_ns);

/* Adds records that hold handles of the generation's entry table. Overwrites the handles with dictionary ids. */
void segment_writer_add_queued(struct segment_writer *writer, struct queued_record *records, unsigned count);

void segment_writer_add_loss(struct segment_writer *writer, enum lost_kind kind, struct loss loss);

/* Writes the block. If that fails, `record_count` records are lost. */
void segment_writer_end_block(struct segment_writer *writer, struct compress_scratch *scratch, int64_t end_ns,
                              uint64_t record_count);

/* Ends the segment, if there is one. The next block starts another. */
void segment_writer_close(struct segment_writer *writer, struct compress_scratch *scratch);

/* Frees what a closed writer holds. */
void segment_writer_clear(struct segment_writer *writer);
