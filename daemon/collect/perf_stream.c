#include "daemon/collect/perf_stream.h"

static int64_t advance(struct stream *base, int64_t until_ns) {
    struct perf_stream *stream = (struct perf_stream *)base;
    for (const struct perf_record *record; (record = perf_ring_peek(stream->ring)); perf_ring_pop(stream->ring)) {
        if (record->time_ns > until_ns)
            return record->time_ns;
        if (record->type == PERF_RECORD_LOST)
            stream->on_loss(stream, perf_ring_take_lost(stream->ring, record), stream->last_ns,
                            stream->full_until_ns ?: record->time_ns);
        else
            stream->on_record(stream, record);
        stream->last_ns = record->time_ns;
        stream->full_until_ns = 0;
    }
    uint64_t malformed = perf_ring_take_malformed(stream->ring);
    if (malformed)
        stream->on_loss(stream, malformed, stream->last_ns, clock_now_ns());
    if (perf_ring_take_overflow(stream->ring)) {
        stream->full_until_ns = clock_now_ns();
        stream->on_loss(stream, perf_ring_take_lost(stream->ring, NULL), stream->last_ns, stream->full_until_ns);
    }
    return INT64_MAX;
}

static void release(struct stream *base) {
    struct perf_stream *stream = (struct perf_stream *)base;
    __atomic_store_n(stream->deferred_tail, perf_ring_popped_until(stream->ring), __ATOMIC_RELEASE);
}

void perf_stream_queue_sample(struct perf_stream *stream, struct collector *collector, struct task *task,
                              struct queued_sample *sample) {
    if (!stream->deferred_tail && sample_queue_is_deferred(collector->samples)) {
        stream->deferred_tail = perf_ring_defer_release(stream->ring);
        stream->stream.release = release;
    }
    sample->release = (struct ring_release){stream->deferred_tail, perf_ring_popped_until(stream->ring)};
    sample_queue_add(collector->samples, task, sample);
}

void perf_stream_attach(struct perf_stream *stream, struct collector *collector) {
    stream->stream.advance = advance;
    stream->last_ns = clock_now_ns();
    ring_poll_add(collector->ring_poll, stream->ring);
    g_ptr_array_add(collector->streams, stream);
}

void perf_stream_pause(struct perf_stream *stream, bool paused) {
    if (paused && !stream->paused)
        perf_ring_stop(stream->ring);
    else if (!paused && stream->paused)
        perf_ring_resume(stream->ring);
    stream->paused = paused;
}

void perf_stream_close(struct perf_stream *stream) {
    g_clear_pointer(&stream->ring, perf_ring_free);
}

void perf_stream_free(void *stream) {
    perf_stream_close(stream);
    g_free(stream);
}

int perf_stream_open_all(struct collector *collector, struct perf_stream prototype, struct perf_event_attr attr,
                         size_t size, size_t wake_bytes, GPtrArray *streams, GError **error) {
    for (unsigned i = 0; i < collector->cpu_count; i++) {
        struct perf_stream *stream = g_memdup2(&prototype, sizeof prototype);
        stream->cpu = &collector->cpus[i];
        g_ptr_array_add(streams, stream);
        int r = collector_open_ring(collector, attr, stream->cpu->cpu, size, wake_bytes, &stream->ring, error);
        if (r < 0)
            return r;
        perf_stream_attach(stream, collector);
    }
    return 0;
}
