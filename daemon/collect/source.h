/* The interface of a data source, and the collector's state that sources use. A new source is one file that defines a
 * `struct source_class`, and one row in sources.c. */
#pragma once

#include "base/doc.h"
#include "daemon/collect/per_process_events.h"
#include "daemon/collect/ring_poll.h"
#include "daemon/collect/stream.h"
#include "daemon/common/config.h"
#include "track/cpu_state.h"
#include "track/overhead.h"
#include "track/sample_queue.h"

struct sched_control;

struct collector {
    const struct config *config;
    struct store_writer *writer;
    struct binary_table *binaries;
    struct kernel_maps *kernel;
    struct task_table *tasks;
    struct archiver *archiver;
    struct thread_pointers thread_pointers; /* set by the source that knows them */
    struct frame_capture frame_capture;     /* likewise */
    struct sample_context sampling;         /* points to the members above */
    struct sample_queue *samples;           /* for all that a stream adds to the rings of samples */
    unsigned sample_threads;
    struct cpu_state *cpus;
    unsigned cpu_count, recorded_count;
    struct per_process_events *per_process; /* NULL if whole CPUs are recorded */
    bool has_switch_records;                /* perf's switch records replace BPF's events */
    bool drain_soon;                        /* set by a source whose ring is filling fast */
    struct overhead overhead;
    bool is_over_budget;                  /* scheduler events are to give way to totals */
    bool is_totals_only;                  /* they have */
    struct sched_control *sched_controls; /* by CPU id; NULL without the scheduler's BPF programs */
    int sched_controls_fd;
    uint32_t namespace_inode; /* for the BPF programs; set with those */

    /* Managed by the collector. */
    struct idset *online;
    GPtrArray *streams;
    struct ring_poll *ring_poll;
    const struct source_class *const *classes;
    size_t class_count;
    void **sources;
    json_object *checks;
    guint timer;
    bool is_host_idle;
    uint64_t ring_bytes; /* the config's, or as much of that as may be locked */
    int64_t drained_ns, flushed_ns, summarized_ns;
    void (*on_drained)(void *context);
    void *context;
};

/* Only `start` and `stop` are required. */
struct source_class {
    const char *name;
    bool needs_cpu_wide; /* it is skipped when recording per process */
    const char *remedy;  /* if set, recording goes on without this source when it cannot start */

    /* Sets *ret_source as soon as there is something to stop, also if it then fails. */
    int (*start)(struct collector *collector, void **ret_source, GError **error);
    void (*stop)(void *source);

    /* Called between drains, when streams may be added and removed. */
    void (*maintain)(void *source);

    /* Asks for a record at or after `time_ns`, and returns whether it has been handled. */
    bool (*catch_up)(void *source, int64_t time_ns);

    /* Called just before the daemon sleeps. Returns whether the host is idle, so that the daemon may sleep longer. The
     * source then calls collector_maintain as soon as the host has work. */
    bool (*check_idle)(void *source);

    /* Opens the binaries of the mappings that have not been drained yet. */
    void (*look_ahead)(void *source);

    /* Adds summaries of the time from `start_ns`. */
    void (*summarize)(void *source, int64_t start_ns, int64_t end_ns);
};

/* The CPU whose summaries also have what belongs to no CPU. */
static inline const struct cpu_state *collector_first_cpu(const struct collector *collector) {
    const struct cpu_state *cpu = collector->cpus;
    while (!cpu->recorded)
        cpu++;
    return cpu;
}

/* Starts writing the store's ring of this kind on every recorded CPU. */
void collector_use_ring(struct collector *collector, enum ring_kind kind);

/* As perf_ring_open, but CPU-wide or per process, whichever the collector records. */
int collector_open_ring(struct collector *collector, struct perf_event_attr attr, uint32_t cpu, size_t size,
                        size_t wake_bytes, struct perf_ring **ret_ring, GError **error);

/* Handles the records that have arrived. */
void collector_drain(struct collector *collector);

/* Brings the next drain forward. */
void collector_drain_soon(struct collector *collector);

/* For a source that has learnt of new code. */
void collector_look_ahead(struct collector *collector);

/* The largest power of two up to `wanted` that keeps within `percent` of each CPU's part of the ring memory. */
size_t collector_ring_size(const struct collector *collector, size_t wanted, unsigned percent);

/* Sets a check of `ringside status`. A failed check is also logged. */
void collector_report(struct collector *collector, const char *check, bool ok, const char *remedy, const char *format,
                      ...) G_GNUC_PRINTF(5, 6);
