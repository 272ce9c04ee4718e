/* Takes the events out of the scheduler's BPF rings, and puts them in time order. It radix-sorts a batch at a time, so
 * the cost per event does not depend on the number of CPUs. */
#pragma once

#include <stdbool.h>

#include "shared.h"
#include "track/cpu_state.h"

/* The memory that the programs share with the daemon. Both arrays are by CPU id. */
struct sched_rings {
    struct sched_control *controls;
    const struct sched_event *events;
    uint32_t slots; /* for each CPU; a power of two */
};

/* Not written by BPF: a copy of a SYNC that reports a loss, placed right after the last event before the loss. */
enum {
    SCHED_EVENT_LOSS = SCHED_FLAG - 1
};

struct ordered_event {
    int64_t due_ns; /* its place in the order */
    uint32_t task, other;
    uint16_t cpu;     /* a position in the sorter's CPUs */
    uint32_t loss_us; /* of a LOSS: how long after `due_ns` it ended */
};

/* The events of all CPUs in an interval. Those of one CPU keep their order, whatever their times. */
struct sched_slice {
    int64_t next_ns; /* with no events, the time of the next; INT64_MAX if there is none yet */
    unsigned count;
    struct ordered_event *events;
    bool is_filling; /* a ring was over a quarter full */
};

struct sched_sort;

/* If `has_thread`, that sorts the next slice while the caller handles one. */
struct sched_sort *sched_sort_new(struct sched_rings rings, const struct cpu_state *cpus, unsigned cpu_count,
                                  bool has_thread);
void sched_sort_free(struct sched_sort *sorter);

/* The earliest events, none later than `horizon_ns`. They are valid until the next call. The horizon must not move
 * back. */
struct sched_slice sched_sort_take(struct sched_sort *sorter, int64_t horizon_ns);
