/* Places the windows of Go and Google Benchmark, which write a benchmark's figures as soon as they have timed it.
 * docs/internals/harnesses.md gives the method. */
#pragma once

#include "harness/timing.h"

/* The size that the result file was seen to have at a time on the recording clock. */
struct file_growth {
    uint64_t size;
    int64_t time_ns;
};

/* `growth` is in order of size and of time, and the command began at `start_ns`. Fails, without any window, if the rows
 * did not appear as they were timed. */
int timings_place_streamed(struct timings *timings, const GArray *growth, int64_t start_ns, GError **error);
