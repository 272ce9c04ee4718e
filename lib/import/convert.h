/* Writes the records of a perf recording into a store of its own. */
#pragma once

#include "import/build_id_resolver.h"
#include "writer/retention.h"

/* The recording's time range. If it has no timestamps, samples are placed CONVERT_STEP_NS apart. */
struct recording_time {
    int64_t start_ns, end_ns, wall_offset_ns;
};

#define CONVERT_STEP_NS NS_PER_US

struct conversion {
    uint64_t lost;         /* records that perf says it missed */
    uint64_t late_records; /* that came out of order, and were given a later time */
    uint64_t idle_samples; /* which are left out */
    bool kernel_unnamed;   /* there are samples in a kernel that is not the running one */
};

/* The most that a conversion may add to the heap: 4 GiB, or a quarter of the limit on the address space. */
uint64_t convert_memory_max(void);

/* -E2BIG if the heap grows by more than convert_memory_max(). */
int convert_recording(struct prescan *prescan, struct recording_time time, struct debug_dir *debug_dir,
                      const struct store *store, struct retention *retention, struct conversion *ret_conversion);
