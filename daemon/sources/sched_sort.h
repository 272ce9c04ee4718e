/* Takes the events out of the rings that the scheduler's BPF programs write, and puts them in time order. It sorts a
 * slice of time at once, which costs the same for each event however many cores there are. */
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

/* A type of our own. It is a copy of a SYNC that reports a loss, placed right after the last event that was kept. */
enum {
    SCHED_EVENT_LOSS = SCHED_FLAG - 1
};

struct sched_place {
    uint32_t offset_ns; /* from the start of the slice */
    uint16_t core, event;
};

/* Events of all cores. Those of one core keep their order, whatever their times. */
struct sched_slice {
    int64_t start_ns; /* with no events, the time of the next; INT64_MAX if there is none yet */
    unsigned count;
    const struct sched_place *places; /* in time order */
    const struct sched_event *events;
    bool is_filling; /* a ring was over a quarter full */
};

struct sched_sort;

struct sched_sort *sched_sort_new(struct sched_rings rings, const struct cpu_state *cores, unsigned core_count);
void sched_sort_free(struct sched_sort *order);

/* The earliest events, none later than `horizon_ns`. They are valid until the next call. */
struct sched_slice sched_sort_take(struct sched_sort *order, int64_t horizon_ns);
