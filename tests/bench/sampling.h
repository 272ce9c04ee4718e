/* Compares two settings of the daemon while it samples a CPU-bound program. */
#pragma once

#include "bench.h"

/* The arms of the rounds that sampling_compare returns, each a rate per second. */
enum {
    SAMPLING_CPU_US,     /* the daemon's, under the first setting; the next arm is under the second */
    SAMPLING_SAMPLES = 2 /* likewise */
};

struct sampling {
    const char *const *flags[2];
    unsigned round_count;
    const char *const *load; /* the program; NULL for that of background_load */
};

/* Gives each setting a new daemon in each round, and measures it once it is warm. `ret_interrupts`, which may be
 * NULL, gets rounds of local timer interrupts per second under the two settings; none where the kernel does not
 * list them. */
int sampling_compare(const struct bench *bench, const struct sampling *sampling, GArray **ret_rounds,
                     GArray **ret_interrupts, GError **error);
