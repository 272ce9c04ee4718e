/* A CPU that is being recorded, or was. */
#pragma once

#include "store/writer.h"

struct core {
    uint32_t cpu;
    bool recorded;
    struct ring_writer *rings[RING_COUNT]; /* NULL where nothing is recorded */
    uint64_t freq_hz;                      /* the sample rate that is wanted */
    uint32_t running_tid;                  /* as far as the scheduler source knows; 0 for idle */
    uint32_t seen_runs[TASK_RUNS_MAX];     /* those of the last task of any run that was sampled here */
};
