/* The CPU time that a sample of cycles stands for. Cycles come at a rate that turbo and power limits change, so it is
 * the time for which the CPU ran tasks since its previous sample. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct sample_weight {
    int64_t nominal_ns, estimate_ns; /* both start as the period at the rate that was measured */
    int64_t time_ns, busy_ns;        /* of the previous sample */
    bool follows_sample;             /* to be cleared where samples are missing */
};

/* The weight of a sample of a task. `busy_ns` is the total time for which the CPU has run tasks. */
int64_t sample_weight_next(struct sample_weight *weight, int64_t time_ns, int64_t busy_ns);
