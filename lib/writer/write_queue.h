/* Work for segment writers that waits to be done in batches, a shard at a time, so that what a shard needs is in the
 * cache meanwhile. One thread adds to it. On a large host under load, threads do one batch while the next fills.
 * There are only those two, so that a slow disk holds up the caller and takes no more memory. */
#pragma once

#include "writer/segment_writer.h"

/* Besides records, a lane takes these. Each stands for the call of that name, and has the block's end or start, or the
 * loss's end, as its time. */
enum queue_command {
    QUEUE_BEGIN_BLOCK = RECORD_TYPE_COUNT,
    QUEUE_END_BLOCK, /* value: the count of records */
    QUEUE_ADD_LOSS,  /* detail: the kind; duration_ns; value: the count */
    QUEUE_CLOSE,
};

/* Carries out a command at once. */
void write_queue_obey(struct segment_writer *writer, struct compress_scratch *bench,
                      const struct queued_record *command);

struct write_queue;

/* The work for one segment writer. All zeros is one that is in no backlog. */
struct write_queue_stream {
    struct queued_record *next, *end;
    struct write_queue *queue;
    unsigned index;
};

/* `shared` is published before each batch. */
struct write_queue *write_queue_new(struct entry_table *entries);

/* Drops work that has not been submitted. */
void write_queue_free(struct write_queue *queue);

/* The lane and the writer must stay where they are. From now on, the caller may touch the writer only between
 * write_queue_finish and the next piece of work. */
void write_queue_add_stream(struct write_queue *queue, struct write_queue_stream *stream,
                            struct segment_writer *writer);

/* The slow part of write_queue_append. */
void write_queue_extend(struct write_queue_stream *stream);

/* The place for a lane's next record or command, to be filled before any other call. */
static inline struct queued_record *write_queue_append(struct write_queue_stream *stream) {
    if (G_UNLIKELY(stream->next == stream->end))
        write_queue_extend(stream);
    /* There are more lanes than the processor follows by itself. */
    __builtin_prefetch(stream->next + 2, 1);
    return stream->next++;
}

/* Has all that waits done: soon if the load is high, else before it returns. */
void write_queue_submit(struct write_queue *queue);

/* Returns once all has been done. */
void write_queue_finish(struct write_queue *queue);
