#include "writer/write_queue.h"

#include <sys/prctl.h>

enum {
    CHUNK_RECORDS = 64,
    CHUNKS_PER_LANE = 16,
    THREADS_FROM_LANES = 8, /* a smaller host has no core to spare, and cannot outrun one thread */
    LANES_PER_THREAD = 64
};

struct chunk {
    struct chunk *next;
    unsigned count;
    struct flat_record records[CHUNK_RECORDS];
};

struct batch {
    struct chunk *chunks;
    unsigned used;
};

struct track {
    struct backlog_lane *lane;
    struct segment_writer *writer;
    struct chunk *first, *last; /* in the batch that is filling */
    struct chunk *submitted;
};

struct backlog {
    struct catalog *catalog;
    struct track *tracks;
    unsigned track_count, batch_chunks;
    struct batch filling, spare;
    bool is_loaded; /* a batch has filled up since the caller last submitted one */

    GThreadPool *pool;
    struct workbench *benches; /* one for each thread; the caller uses the first while they rest */
    unsigned bench_count;
    GMutex mutex; /* guards the next two */
    unsigned next_track, working;
    GCond rested;
};

void backlog_obey(struct segment_writer *writer, struct workbench *bench, const struct flat_record *command) {
    if (command->type == BACKLOG_BEGIN_BLOCK)
        segment_writer_begin_block(writer, command->time_ns);
    else if (command->type == BACKLOG_END_BLOCK)
        segment_writer_end_block(writer, bench, command->time_ns, command->value);
    else if (command->type == BACKLOG_ADD_LOSS)
        segment_writer_add_loss(
            writer, command->detail,
            (struct loss){command->time_ns - command->duration_ns, command->time_ns, command->value});
    else
        segment_writer_close(writer, bench);
}

static void work_off(const struct track *track, struct workbench *bench) {
    for (struct chunk *chunk = track->submitted; chunk; chunk = chunk->next) {
        for (size_t at = 0; chunk->next && at < sizeof *chunk; at += 64)
            __builtin_prefetch((const char *)chunk->next + at, 1);
        for (unsigned start = 0, end = 0; start < chunk->count; start = ++end) {
            while (end < chunk->count && chunk->records[end].type < RECORD_TYPE_COUNT)
                end++;
            segment_writer_add_flat(track->writer, chunk->records + start, end - start);
            if (end < chunk->count)
                backlog_obey(track->writer, bench, &chunk->records[end]);
        }
    }
}

static void work_on_thread(void *bench, void *context) {
    struct backlog *backlog = context;
    prctl(PR_SET_NAME, "shards");
    g_mutex_lock(&backlog->mutex);
    while (backlog->next_track < backlog->track_count) {
        const struct track *track = &backlog->tracks[backlog->next_track++];
        g_mutex_unlock(&backlog->mutex);
        work_off(track, bench);
        g_mutex_lock(&backlog->mutex);
    }
    if (--backlog->working == 0)
        g_cond_signal(&backlog->rested);
    g_mutex_unlock(&backlog->mutex);
}

static void await_threads(struct backlog *backlog) {
    g_mutex_lock(&backlog->mutex);
    while (backlog->working)
        g_cond_wait(&backlog->rested, &backlog->mutex);
    g_mutex_unlock(&backlog->mutex);
}

static void stop_threads(struct backlog *backlog) {
    if (backlog->pool)
        g_thread_pool_free(g_steal_pointer(&backlog->pool), FALSE, TRUE);
}

/* False if the caller must do the work itself. */
static bool start_threads(struct backlog *backlog) {
    if (backlog->pool || backlog->track_count < THREADS_FROM_LANES)
        return backlog->pool;
    g_autoptr(GError) error = NULL;
    backlog->pool = g_thread_pool_new(work_on_thread, backlog, (int)backlog->bench_count, TRUE, &error);
    if (error)
        stop_threads(backlog);
    return backlog->pool;
}

static void start_batch(struct backlog *backlog) {
    await_threads(backlog);
    catalog_publish(backlog->catalog);
    for (struct track *track = backlog->tracks; track < backlog->tracks + backlog->track_count; track++) {
        if (track->last)
            track->last->count = (unsigned)(track->lane->next - track->last->records);
        *track = (struct track){track->lane, track->writer, .submitted = track->first};
        track->lane->next = track->lane->end = NULL;
    }
    backlog->filling.used = 0;
    if (!backlog->is_loaded || !start_threads(backlog)) {
        for (unsigned i = 0; i < backlog->track_count; i++)
            work_off(&backlog->tracks[i], backlog->benches);
        return;
    }
    struct batch full = backlog->filling;
    backlog->filling = backlog->spare;
    backlog->spare = full;
    g_mutex_lock(&backlog->mutex);
    backlog->next_track = 0;
    backlog->working = backlog->bench_count;
    g_mutex_unlock(&backlog->mutex);
    for (unsigned i = 0; i < backlog->bench_count; i++)
        g_thread_pool_push(backlog->pool, &backlog->benches[i], NULL);
}

void backlog_extend(struct backlog_lane *lane) {
    struct backlog *backlog = lane->backlog;
    if (backlog->filling.used == backlog->batch_chunks) {
        backlog->is_loaded = true;
        start_batch(backlog);
    }
    /* One more, so that the prefetch in backlog_append stays inside. */
    if (!backlog->filling.chunks)
        backlog->filling.chunks = g_new(struct chunk, backlog->batch_chunks + 1);
    struct track *track = &backlog->tracks[lane->index];
    struct chunk *chunk = &backlog->filling.chunks[backlog->filling.used++];
    __builtin_prefetch(chunk + 1, 1);
    __builtin_prefetch(chunk[1].records + 1, 1);
    chunk->next = NULL;
    chunk->count = CHUNK_RECORDS;
    *(track->last ? &track->last->next : &track->first) = chunk;
    track->last = chunk;
    lane->next = chunk->records;
    lane->end = chunk->records + CHUNK_RECORDS;
}

void backlog_submit(struct backlog *backlog) {
    if (backlog->filling.used)
        start_batch(backlog);
    backlog->is_loaded = false;
}

void backlog_finish(struct backlog *backlog) {
    if (backlog->filling.used)
        start_batch(backlog);
    await_threads(backlog);
}

static void release_means(struct backlog *backlog) {
    await_threads(backlog);
    stop_threads(backlog);
    for (unsigned i = 0; i < backlog->bench_count; i++)
        workbench_clear(&backlog->benches[i]);
    g_clear_pointer(&backlog->benches, g_free);
    g_clear_pointer(&backlog->filling.chunks, g_free);
    g_clear_pointer(&backlog->spare.chunks, g_free);
}

void backlog_add_lane(struct backlog *backlog, struct backlog_lane *lane, struct segment_writer *writer) {
    backlog_finish(backlog);
    release_means(backlog);
    *lane = (struct backlog_lane){.backlog = backlog, .index = backlog->track_count++};
    backlog->tracks = g_renew(struct track, backlog->tracks, backlog->track_count);
    backlog->tracks[lane->index] = (struct track){lane, writer};
    backlog->batch_chunks = backlog->track_count * CHUNKS_PER_LANE;
    backlog->bench_count = (backlog->track_count + LANES_PER_THREAD - 1) / LANES_PER_THREAD;
    backlog->benches = g_new0(struct workbench, backlog->bench_count);
}

struct backlog *backlog_new(struct catalog *catalog) {
    struct backlog *backlog = g_new0(struct backlog, 1);
    backlog->catalog = catalog;
    g_mutex_init(&backlog->mutex);
    g_cond_init(&backlog->rested);
    return backlog;
}

void backlog_free(struct backlog *backlog) {
    if (!backlog)
        return;
    release_means(backlog);
    g_mutex_clear(&backlog->mutex);
    g_cond_clear(&backlog->rested);
    g_free(backlog->tracks);
    g_free(backlog);
}
