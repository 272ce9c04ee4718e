/* The CPU time that a sample of cycles stands for. Cycles come at a rate that turbo and power limits change, so it is
 * the time for which the core ran tasks since its previous sample. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct sample_weight {
    int64_t nominal_ns, last_ns; /* both start as the period at the rate that was measured */
    int64_t charged_ns;          /* how much of the core's busy time the samples so far stand for */
    bool follows_sample;         /* to be cleared where samples are missing */
};

/* `busy_ns` is how long the core has run tasks in all. */
int64_t sample_weight_next(struct sample_weight *weight, int64_t busy_ns);
