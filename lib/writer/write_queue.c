#include "writer/write_queue.h"

#include <sys/prctl.h>

enum {
    CHUNK_RECORDS = 64,
    CHUNKS_PER_STREAM = 16,
    THREADS_FROM_STREAMS = 8, /* a smaller host has no core to spare, and cannot outrun one thread */
    STREAMS_PER_THREAD = 64
};

struct chunk {
    struct chunk *next;
    unsigned count;
    struct queued_record records[CHUNK_RECORDS];
};

struct batch {
    struct chunk *chunks;
    unsigned used;
};

struct track {
    struct write_queue_stream *stream;
    struct segment_writer *writer;
    struct chunk *first, *last; /* in the batch that is filling */
    struct chunk *submitted;
};

struct write_queue {
    struct entry_table *entries;
    struct track *tracks;
    unsigned track_count, batch_chunks;
    struct batch filling, spare;
    bool is_loaded; /* a batch has filled up since the caller last submitted one */

    GThreadPool *pool;
    struct compress_scratch *benches; /* one for each thread; the caller uses the first while they rest */
    unsigned bench_count;
    GMutex mutex; /* guards the next two */
    unsigned next_track, working;
    GCond rested;
};

void write_queue_obey(struct segment_writer *writer, struct compress_scratch *bench,
                      const struct queued_record *command) {
    if (command->type == QUEUE_BEGIN_BLOCK)
        segment_writer_begin_block(writer, command->time_ns);
    else if (command->type == QUEUE_END_BLOCK)
        segment_writer_end_block(writer, bench, command->time_ns, command->value);
    else if (command->type == QUEUE_ADD_LOSS)
        segment_writer_add_loss(
            writer, command->detail,
            (struct loss){command->time_ns - command->duration_ns, command->time_ns, command->value});
    else
        segment_writer_close(writer, bench);
}

static void work_off(const struct track *track, struct compress_scratch *bench) {
    for (struct chunk *chunk = track->submitted; chunk; chunk = chunk->next) {
        for (size_t at = 0; chunk->next && at < sizeof *chunk; at += 64)
            __builtin_prefetch((const char *)chunk->next + at, 1);
        for (unsigned start = 0, end = 0; start < chunk->count; start = ++end) {
            while (end < chunk->count && chunk->records[end].type < RECORD_TYPE_COUNT)
                end++;
            segment_writer_add_flat(track->writer, chunk->records + start, end - start);
            if (end < chunk->count)
                write_queue_obey(track->writer, bench, &chunk->records[end]);
        }
    }
}

static void work_on_thread(void *bench, void *context) {
    struct write_queue *queue = context;
    prctl(PR_SET_NAME, "shards");
    g_mutex_lock(&queue->mutex);
    while (queue->next_track < queue->track_count) {
        const struct track *track = &queue->tracks[queue->next_track++];
        g_mutex_unlock(&queue->mutex);
        work_off(track, bench);
        g_mutex_lock(&queue->mutex);
    }
    if (--queue->working == 0)
        g_cond_signal(&queue->rested);
    g_mutex_unlock(&queue->mutex);
}

static void await_threads(struct write_queue *queue) {
    g_mutex_lock(&queue->mutex);
    while (queue->working)
        g_cond_wait(&queue->rested, &queue->mutex);
    g_mutex_unlock(&queue->mutex);
}

static void stop_threads(struct write_queue *queue) {
    if (queue->pool)
        g_thread_pool_free(g_steal_pointer(&queue->pool), FALSE, TRUE);
}

/* False if the caller must do the work itself. */
static bool start_threads(struct write_queue *queue) {
    if (queue->pool || queue->track_count < THREADS_FROM_STREAMS)
        return queue->pool;
    g_autoptr(GError) error = NULL;
    queue->pool = g_thread_pool_new(work_on_thread, queue, (int)queue->bench_count, TRUE, &error);
    if (error)
        stop_threads(queue);
    return queue->pool;
}

static void start_batch(struct write_queue *queue) {
    await_threads(queue);
    entry_table_publish(queue->entries);
    for (struct track *track = queue->tracks; track < queue->tracks + queue->track_count; track++) {
        if (track->last)
            track->last->count = (unsigned)(track->stream->next - track->last->records);
        *track = (struct track){track->stream, track->writer, .submitted = track->first};
        track->stream->next = track->stream->end = NULL;
    }
    queue->filling.used = 0;
    if (!queue->is_loaded || !start_threads(queue)) {
        for (unsigned i = 0; i < queue->track_count; i++)
            work_off(&queue->tracks[i], queue->benches);
        return;
    }
    struct batch full = queue->filling;
    queue->filling = queue->spare;
    queue->spare = full;
    g_mutex_lock(&queue->mutex);
    queue->next_track = 0;
    queue->working = queue->bench_count;
    g_mutex_unlock(&queue->mutex);
    for (unsigned i = 0; i < queue->bench_count; i++)
        g_thread_pool_push(queue->pool, &queue->benches[i], NULL);
}

void write_queue_extend(struct write_queue_stream *stream) {
    struct write_queue *queue = stream->queue;
    if (queue->filling.used == queue->batch_chunks) {
        queue->is_loaded = true;
        start_batch(queue);
    }
    /* One more, so that the prefetch in write_queue_append stays inside. */
    if (!queue->filling.chunks)
        queue->filling.chunks = g_new(struct chunk, queue->batch_chunks + 1);
    struct track *track = &queue->tracks[stream->index];
    struct chunk *chunk = &queue->filling.chunks[queue->filling.used++];
    __builtin_prefetch(chunk + 1, 1);
    __builtin_prefetch(chunk[1].records + 1, 1);
    chunk->next = NULL;
    chunk->count = CHUNK_RECORDS;
    *(track->last ? &track->last->next : &track->first) = chunk;
    track->last = chunk;
    stream->next = chunk->records;
    stream->end = chunk->records + CHUNK_RECORDS;
}

void write_queue_submit(struct write_queue *queue) {
    if (queue->filling.used)
        start_batch(queue);
    queue->is_loaded = false;
}

void write_queue_finish(struct write_queue *queue) {
    if (queue->filling.used)
        start_batch(queue);
    await_threads(queue);
}

static void release_means(struct write_queue *queue) {
    await_threads(queue);
    stop_threads(queue);
    for (unsigned i = 0; i < queue->bench_count; i++)
        compress_scratch_clear(&queue->benches[i]);
    g_clear_pointer(&queue->benches, g_free);
    g_clear_pointer(&queue->filling.chunks, g_free);
    g_clear_pointer(&queue->spare.chunks, g_free);
}

void write_queue_add_stream(struct write_queue *queue, struct write_queue_stream *stream,
                            struct segment_writer *writer) {
    write_queue_finish(queue);
    release_means(queue);
    *stream = (struct write_queue_stream){.queue = queue, .index = queue->track_count++};
    queue->tracks = g_renew(struct track, queue->tracks, queue->track_count);
    queue->tracks[stream->index] = (struct track){stream, writer};
    queue->batch_chunks = queue->track_count * CHUNKS_PER_STREAM;
    queue->bench_count = (queue->track_count + STREAMS_PER_THREAD - 1) / STREAMS_PER_THREAD;
    queue->benches = g_new0(struct compress_scratch, queue->bench_count);
}

struct write_queue *write_queue_new(struct entry_table *entries) {
    struct write_queue *queue = g_new0(struct write_queue, 1);
    queue->entries = entries;
    g_mutex_init(&queue->mutex);
    g_cond_init(&queue->rested);
    return queue;
}

void write_queue_free(struct write_queue *queue) {
    if (!queue)
        return;
    release_means(queue);
    g_mutex_clear(&queue->mutex);
    g_cond_clear(&queue->rested);
    g_free(queue->tracks);
    g_free(queue);
}
