/* What a source of data is to the collector, and what the collector shares with its sources.
 * A new source is one file that defines a `struct source_class`, and one row in sources.c. */
#pragma once

#include "base/doc.h"
#include "daemon/collect/per_process_events.h"
#include "daemon/collect/ring_poll.h"
#include "daemon/collect/stream.h"
#include "daemon/common/config.h"
#include "track/cpu_state.h"
#include "track/sample.h"

struct collector {
    const struct config *config;
    struct store_writer *writer;
    struct binary_table *binaries;
    struct kernel_maps *kernel;
    struct task_table *tasks;
    struct archiver *archiver;
    struct thread_pointers thread_pointers; /* set by the source that knows them */
    struct sample_context sampling;         /* of all those */
    struct cpu_state *cores;
    unsigned core_count, recorded_count;
    struct per_process_events *per_process; /* NULL if whole CPUs are recorded */
    bool has_switch_records;                /* in place of BPF's events */
    bool hurry;                             /* set by a source whose ring is filling fast */

    /* The collector's own. */
    struct idset *online;
    GPtrArray *streams;
    struct ring_poll *filling;
    const struct source_class *const *classes;
    size_t class_count;
    void **sources;
    json_object *checks;
    guint timer;
    bool resting;
    uint64_t ring_bytes; /* the config's, or as much of that as may be locked */
    int64_t drained_ns, flushed_ns, summarized_ns, cost_ns;
    void (*on_drained)(void *context);
    void *context;
};

/* Only `start` and `stop` are required. */
struct source_class {
    const char *name;
    bool needs_cpus;    /* it is left out where only process trees are recorded */
    const char *remedy; /* if set, recording goes on without this source when it cannot start */

    /* Sets *ret_source as soon as there is something to stop, also if it then fails. */
    int (*start)(struct collector *collector, void **ret_source, GError **error);
    void (*stop)(void *source);

    /* Between drains: the time to add and remove streams. */
    void (*maintain)(void *source);

    /* Asks for a record at or after `time_ns`, and returns whether it has been handled. */
    bool (*catch_up)(void *source, int64_t time_ns);

    /* Last before the daemon sleeps. Returns whether it may sleep for longer, because the host is idle; the source then
     * calls collector_maintain as soon as it is not. */
    bool (*rest)(void *source);

    /* Adds summaries of the time from `start_ns`. */
    void (*summarize)(void *source, int64_t start_ns, int64_t end_ns);
};

/* Takes the given ring on every recorded core. */
void collector_use_ring(struct collector *collector, enum ring_kind kind);

/* Opens an event for whatever is recorded on a CPU, as perf_ring_open does. */
int collector_open_ring(struct collector *collector, struct perf_event_attr attr, uint32_t cpu, size_t size,
                        size_t wake_bytes, struct perf_ring **ret_ring, GError **error);

/* Handles the records that have arrived. */
void collector_drain(struct collector *collector);

/* The largest power of two up to `wanted` that keeps within `percent` of each core's part of the ring memory. */
size_t collector_ring_size(const struct collector *collector, size_t wanted, unsigned percent);

/* Sets a line of `ringside status`. One that is not ok is also logged. */
void collector_report(struct collector *collector, const char *check, bool ok, const char *remedy, const char *format,
                      ...) G_GNUC_PRINTF(5, 6);
