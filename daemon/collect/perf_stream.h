/* A perf ring as a stream, with its losses accounted for. */
#pragma once

#include "daemon/collect/source.h"
#include "perf/ring.h"

struct perf_stream {
    struct stream stream;
    struct perf_ring *ring;
    void (*on_record)(struct perf_stream *stream, const struct perf_record *record);

    /* Called as soon as a loss is noticed, and again when the kernel reports it. The counts add up, and may be 0. */
    void (*on_loss)(struct perf_stream *stream, uint64_t count, int64_t start_ns, int64_t end_ns);

    void *context;         /* for the callbacks, if they need it */
    struct cpu_state *cpu; /* likewise */
    int64_t last_ns, full_until_ns;
    bool paused;
    __u64 *deferred_tail; /* once a sample of it has been queued for another thread */
};

/* Adds a stream to the collector's merge. Its ring and callbacks must be set. When the ring's descriptor becomes
 * readable, the collector drains without waiting for its timer. */
void perf_stream_attach(struct perf_stream *stream, struct collector *collector);

/* Queues the sample that `on_record` has been given. */
void perf_stream_queue_sample(struct perf_stream *stream, struct collector *collector, struct task *task,
                              struct queued_sample *sample);

/* Stops or resumes its event. Each change interrupts the CPU once. */
void perf_stream_pause(struct perf_stream *stream, bool paused);

/* Closes the ring, if there is one. The caller takes the stream out of the merge. */
void perf_stream_close(struct perf_stream *stream);

/* Closes and frees a stream that was allocated on its own. */
void perf_stream_free(void *stream);

/* Opens the event on every online CPU, and attaches a copy of `prototype` for each. Appends those to `streams`. */
int perf_stream_open_all(struct collector *collector, struct perf_stream prototype, struct perf_event_attr attr,
                         size_t size, size_t wake_bytes, GPtrArray *streams, GError **error);
