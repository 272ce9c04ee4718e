/* Checks the windows of Go and Google Benchmark against the samples, which show untimed work after a benchmark's loop.
 * docs/internals/harnesses.md gives the method. */
#pragma once

#include "harness/timing.h"

enum {
    BENCHMARK_DEPTH = 6
};

/* A sample in a function that the harness called. */
struct benchmark_sample {
    int64_t time_ns;
    const void *functions[BENCHMARK_DEPTH]; /* from that one inwards, equal for equal names; NULL past the last */
};

/* Moves or removes windows, and adds remarks. Sorts `samples` by time. */
void timings_find_loops(struct timings *timings, GArray *samples);
