#include "writer/write_queue.h"

#include <sys/prctl.h>

enum {
    CHUNK_RECORDS = 64,
    CHUNKS_PER_STREAM = 16,
    THREADED_STREAMS_MIN = 8, /* a smaller host has no CPU to spare, and cannot outrun one thread */
    STREAMS_PER_THREAD = 86
};

struct record_chunk {
    struct record_chunk *next;
    unsigned count;
    struct queued_record records[CHUNK_RECORDS];
};

struct stream_state {
    struct write_queue_stream *stream;
    struct segment_writer *writer;
    struct record_chunk *first, *last; /* in the batch that is filling */
    struct record_chunk *submitted;
};

struct write_queue {
    struct entry_table *entries;
    struct stream_state *streams;
    unsigned stream_count, batch_chunks;
    struct record_chunk *filling, *spare; /* the two batches, each an array of chunks */
    unsigned chunks_used;                 /* of `filling` */
    bool is_under_load;                   /* a batch has filled up since the caller last submitted one */

    GThreadPool *pool;
    struct compress_scratch *scratches; /* one for each worker; the caller uses the first while they are idle */
    unsigned thread_count;
    GMutex mutex; /* guards the next two */
    unsigned next_stream, working;
    GCond idle;
};

void write_queue_execute(struct segment_writer *writer, struct compress_scratch *scratch,
                         const struct queued_record *command) {
    if (command->type == QUEUE_BEGIN_BLOCK)
        segment_writer_begin_block(writer, command->time_ns);
    else if (command->type == QUEUE_END_BLOCK)
        segment_writer_end_block(writer, scratch, command->time_ns, command->value);
    else if (command->type == QUEUE_ADD_LOSS)
        segment_writer_add_loss(
            writer, command->detail,
            (struct loss){command->time_ns - command->duration_ns, command->time_ns, command->value});
    else
        segment_writer_close(writer, scratch);
}

static void write_submitted(const struct stream_state *state, struct compress_scratch *scratch) {
    for (struct record_chunk *chunk = state->submitted; chunk; chunk = chunk->next) {
        for (size_t at = 0; chunk->next && at < sizeof *chunk; at += 64)
            __builtin_prefetch((const char *)chunk->next + at, 1);
        for (unsigned start = 0, end = 0; start < chunk->count; start = ++end) {
            while (end < chunk->count && chunk->records[end].type < RECORD_TYPE_COUNT)
                end++;
            segment_writer_add_queued(state->writer, chunk->records + start, end - start);
            if (end < chunk->count)
                write_queue_execute(state->writer, scratch, &chunk->records[end]);
        }
    }
}

static void worker_main(void *scratch, void *context) {
    struct write_queue *queue = context;
    prctl(PR_SET_NAME, "shards");
    g_mutex_lock(&queue->mutex);
    while (queue->next_stream < queue->stream_count) {
        const struct stream_state *state = &queue->streams[queue->next_stream++];
        g_mutex_unlock(&queue->mutex);
        write_submitted(state, scratch);
        g_mutex_lock(&queue->mutex);
    }
    if (--queue->working == 0)
        g_cond_signal(&queue->idle);
    g_mutex_unlock(&queue->mutex);
}

static void wait_for_workers(struct write_queue *queue) {
    g_mutex_lock(&queue->mutex);
    while (queue->working)
        g_cond_wait(&queue->idle, &queue->mutex);
    g_mutex_unlock(&queue->mutex);
}

static void stop_threads(struct write_queue *queue) {
    if (queue->pool)
        g_thread_pool_free(g_steal_pointer(&queue->pool), FALSE, TRUE);
}

/* False if the caller must do the work itself. */
static bool start_threads(struct write_queue *queue) {
    if (queue->pool || queue->stream_count < THREADED_STREAMS_MIN)
        return queue->pool;
    g_autoptr(GError) error = NULL;
    queue->pool = g_thread_pool_new(worker_main, queue, (int)queue->thread_count, TRUE, &error);
    if (error)
        stop_threads(queue);
    return queue->pool;
}

static void start_batch(struct write_queue *queue) {
    wait_for_workers(queue);
    entry_table_publish(queue->entries);
    for (struct stream_state *state = queue->streams; state < queue->streams + queue->stream_count; state++) {
        if (state->last)
            state->last->count = (unsigned)(state->stream->next - state->last->records);
        *state = (struct stream_state){state->stream, state->writer, .submitted = state->first};
        state->stream->next = state->stream->end = NULL;
    }
    queue->chunks_used = 0;
    if (!queue->is_under_load || !start_threads(queue)) {
        for (unsigned i = 0; i < queue->stream_count; i++)
            write_submitted(&queue->streams[i], queue->scratches);
        return;
    }
    struct record_chunk *full = queue->filling;
    queue->filling = queue->spare;
    queue->spare = full;
    g_mutex_lock(&queue->mutex);
    queue->next_stream = 0;
    queue->working = queue->thread_count;
    g_mutex_unlock(&queue->mutex);
    for (unsigned i = 0; i < queue->thread_count; i++)
        g_thread_pool_push(queue->pool, &queue->scratches[i], NULL);
}

void write_queue_extend(struct write_queue_stream *stream) {
    struct write_queue *queue = stream->queue;
    if (queue->chunks_used == queue->batch_chunks) {
        queue->is_under_load = true;
        start_batch(queue);
    }
    /* One more, so that the prefetch in write_queue_append stays inside. */
    if (!queue->filling)
        queue->filling = g_new(struct record_chunk, queue->batch_chunks + 1);
    struct stream_state *state = &queue->streams[stream->index];
    struct record_chunk *chunk = &queue->filling[queue->chunks_used++];
    __builtin_prefetch(chunk + 1, 1);
    __builtin_prefetch(chunk[1].records + 1, 1);
    chunk->next = NULL;
    chunk->count = CHUNK_RECORDS;
    *(state->last ? &state->last->next : &state->first) = chunk;
    state->last = chunk;
    stream->next = chunk->records;
    stream->end = chunk->records + CHUNK_RECORDS;
}

void write_queue_submit(struct write_queue *queue) {
    if (queue->chunks_used)
        start_batch(queue);
    queue->is_under_load = false;
}

void write_queue_finish(struct write_queue *queue) {
    if (queue->chunks_used)
        start_batch(queue);
    wait_for_workers(queue);
}

static void free_workers_and_batches(struct write_queue *queue) {
    wait_for_workers(queue);
    stop_threads(queue);
    for (unsigned i = 0; i < queue->thread_count; i++)
        compress_scratch_clear(&queue->scratches[i]);
    g_clear_pointer(&queue->scratches, g_free);
    g_clear_pointer(&queue->filling, g_free);
    g_clear_pointer(&queue->spare, g_free);
}

unsigned write_queue_thread_count(unsigned streams) {
    return (streams + STREAMS_PER_THREAD - 1) / STREAMS_PER_THREAD;
}

void write_queue_add_stream(struct write_queue *queue, struct write_queue_stream *stream,
                            struct segment_writer *writer) {
    write_queue_finish(queue);
    free_workers_and_batches(queue);
    *stream = (struct write_queue_stream){.queue = queue, .index = queue->stream_count++};
    queue->streams = g_renew(struct stream_state, queue->streams, queue->stream_count);
    queue->streams[stream->index] = (struct stream_state){stream, writer};
    queue->batch_chunks = queue->stream_count * CHUNKS_PER_STREAM;
    queue->thread_count = write_queue_thread_count(queue->stream_count);
    queue->scratches = g_new0(struct compress_scratch, queue->thread_count);
}

struct write_queue *write_queue_new(struct entry_table *entries) {
    struct write_queue *queue = g_new0(struct write_queue, 1);
    queue->entries = entries;
    g_mutex_init(&queue->mutex);
    g_cond_init(&queue->idle);
    return queue;
}

void write_queue_free(struct write_queue *queue) {
    if (!queue)
        return;
    free_workers_and_batches(queue);
    g_mutex_clear(&queue->mutex);
    g_cond_clear(&queue->idle);
    g_free(queue->streams);
    g_free(queue);
}
