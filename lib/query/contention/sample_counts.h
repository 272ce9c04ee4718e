/* How many samples of each kind the contention analysis has read. */
#pragma once

#include <stdint.h>

struct sample_counts {
    int64_t samples, sampled_ns; /* examined by the timer method */
    int64_t unrecovered;         /* of those: the stalled address is not known */
    int64_t unexamined;
    int64_t memory_samples, loads, stores, local_hitm, remote_hitm;
    int64_t watchpoint_hits;
    int64_t locked_samples; /* at a locked instruction in user space */
};
