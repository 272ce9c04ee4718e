/* The events of the scheduler's BPF programs on all CPUs, as one stream that feeds a sched_tracker. */
#pragma once

#include "daemon/collect/stream.h"
#include "daemon/sources/sched_sort.h"
#include "track/overhead.h"
#include "track/sched_tracker.h"

/* Everything here must outlive the stream. */
struct sched_stream_args {
    struct sched_rings rings;
    struct task_table *tasks;
    struct sched_tracker *schedule;
    struct cpu_state *cpus;
    unsigned cpu_count;
    const int64_t *horizon_ns; /* no CPU will add an event from before this; the stream is advanced no further */
    bool *hurry;               /* set when a ring is filling fast */
    struct overhead *overhead;
    bool sorts_on_thread;
};

struct stream *sched_stream_new(struct sched_stream_args args);
void sched_stream_free(struct stream *base);
