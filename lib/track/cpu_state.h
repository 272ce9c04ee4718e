/* A CPU that is being recorded, or was. */
#pragma once

#include "writer/writer.h"

struct cpu_state {
    uint32_t cpu;
    bool recorded;
    uint64_t online_generation;            /* differs each time that the CPU comes on line */
    int64_t checked_ns;                    /* when `online_generation` was last confirmed */
    struct ring_writer *rings[RING_COUNT]; /* NULL where nothing is recorded */
    uint64_t freq_hz;                      /* the sample rate that is wanted */
    uint32_t running_tid;                  /* as far as the scheduler source knows; 0 for idle */
    uint32_t seen_runs[TASK_RUNS_MAX];     /* the runs of the last run task that was sampled here */
    int64_t busy_ns, switched_ns;          /* total busy time at the last switch, and that switch's time */
    bool stays_awake;                      /* no idle pause, since a run is in progress */
    unsigned pmu_refusals;                 /* a bit for each hardware event that the daemon does not use */
    unsigned free_counters;                /* the hardware counters that the daemon leaves free */
    bool yields_pmu;                       /* runs need more than those, so the daemon frees all */
    bool is_sampled_by_cycles;             /* unless `yields_pmu` is set */
    uint64_t sampled_cycles;               /* the sum of the periods of those samples */
    bool paused;                           /* idle pause: no source may interrupt the CPU */
    int64_t unrecorded_overhead_ns;
    uint64_t totals_faults, totals_major_faults; /* those that were counted while only totals were recorded */
};

/* The CPU's total busy time at `time_ns`, up to which scheduler events must have been applied. */
static inline int64_t cpu_state_busy_ns(const struct cpu_state *cpu, int64_t time_ns) {
    return cpu->busy_ns + (cpu->running_tid ? MAX(time_ns - cpu->switched_ns, 0) : 0);
}
