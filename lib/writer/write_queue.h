/* Queues work for segment writers and does it in batches, a shard at a time, so that the shard's state stays in cache.
 * There is one producer thread. On a large host under load, worker threads write one batch while the next fills. There
 * are only two batches, so a slow disk blocks the producer instead of using more memory. */
#pragma once

#include "writer/segment_writer.h"

/* Commands that a stream holds besides records. Each stands for the segment_writer call of that name. Its time is the
 * block's start or end, or the loss's end. */
enum queue_command {
    QUEUE_BEGIN_BLOCK = RECORD_TYPE_COUNT,
    QUEUE_END_BLOCK, /* value: the count of records */
    QUEUE_ADD_LOSS,  /* detail: the kind; duration_ns; value: the count */
    QUEUE_CLOSE,
};

/* Executes a command immediately. */
void write_queue_execute(struct segment_writer *writer, struct compress_scratch *scratch,
                         const struct queued_record *command);

struct write_queue;

/* How many threads write so many streams under load. */
unsigned write_queue_thread_count(unsigned streams);

/* The queued work of one segment writer. All zeros means that it has no queue. */
struct write_queue_stream {
    struct queued_record *next, *end;
    struct write_queue *queue;
    unsigned index;
};

/* `entries` is published before each batch. */
struct write_queue *write_queue_new(struct entry_table *entries);

/* Drops work that has not been submitted. */
void write_queue_free(struct write_queue *queue);

/* The stream and the writer must not move in memory. From now on, the caller may access the writer only between
 * write_queue_finish and the next append. */
void write_queue_add_stream(struct write_queue *queue, struct write_queue_stream *stream,
                            struct segment_writer *writer);

/* The slow path of write_queue_append. */
void write_queue_extend(struct write_queue_stream *stream);

/* The slot for a stream's next record or command, to be filled before any other call. */
static inline struct queued_record *write_queue_append(struct write_queue_stream *stream) {
    if (G_UNLIKELY(stream->next == stream->end))
        write_queue_extend(stream);
    /* There are more streams than the hardware prefetcher can track. */
    __builtin_prefetch(stream->next + 2, 1);
    return stream->next++;
}

/* Writes the queued work: asynchronously under high load, otherwise before returning. */
void write_queue_submit(struct write_queue *queue);

/* Writes the queued work, and waits until it is done. */
void write_queue_finish(struct write_queue *queue);
