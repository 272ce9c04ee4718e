/* A CPU that is being recorded, or was. */
#pragma once

#include "writer/writer.h"

struct cpu_state {
    uint32_t cpu;
    bool recorded;
    uint64_t online_generation;            /* differs each time that the CPU comes on line */
    int64_t checked_ns;                    /* when it was last found to be that one */
    struct ring_writer *rings[RING_COUNT]; /* NULL where nothing is recorded */
    uint64_t freq_hz;                      /* the sample rate that is wanted */
    uint32_t running_tid;                  /* as far as the scheduler source knows; 0 for idle */
    uint32_t seen_runs[TASK_RUNS_MAX];     /* those of the last task of any run that was sampled here */
    int64_t busy_ns, switched_ns;          /* how long it had run tasks in all, at its last switch */
    bool stays_awake;                      /* a run is in progress */
    unsigned pmu_refusals;                 /* a bit for each hardware event that the daemon does without */
    unsigned free_counters;                /* the hardware counters that it leaves */
    bool yields_pmu;                       /* runs want more than those, and get them all */
    bool is_sampled_by_cycles;             /* unless it yields */
    uint64_t sampled_cycles;               /* the sum of the periods of those samples */
    bool paused;                           /* it is idle, and no source is to interrupt it */
};

/* How long it has run tasks in all, at a time that the scheduler's events have reached. */
static inline int64_t core_busy_ns(const struct cpu_state *core, int64_t time_ns) {
    return core->busy_ns + (core->running_tid ? MAX(time_ns - core->switched_ns, 0) : 0);
}
