/* When a core is idle enough to be left alone, and how many samples that has cost. `busy_ns` is always the time for
 * which the core has run tasks in all. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

/* A core dozes once it has been busy for no more than IDLE_PAUSE_BUSY_NS in IDLE_PAUSE_QUIET_NS. */
#define IDLE_PAUSE_QUIET_NS (5 * NS_PER_S)
#define IDLE_PAUSE_BUSY_NS (5 * NS_PER_MS)

/* All zeros is a core that is awake. */
struct idle_pause {
    bool paused;
    int64_t quiet_since_ns, quiet_busy_ns;
    int64_t missed_ns; /* less than a sample's worth */
};

/* Returns whether the core is to doze from now on. One that is `needed` wakes, and its quiet time starts anew. */
bool idle_pause_decide(struct idle_pause *idle_pause, int64_t now_ns, int64_t busy_ns, bool needed);

/* Adds time for which tasks ran unsampled, and returns the samples that it completes at `rate_hz`. */
uint64_t idle_pause_miss(struct idle_pause *idle_pause, int64_t ns, uint64_t rate_hz);
