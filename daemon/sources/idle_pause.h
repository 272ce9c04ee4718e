/* Decides when a CPU is idle enough to pause its samplers, and counts the samples that are missed. `busy_ns` is always
 * the total time for which the CPU has run tasks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

/* A CPU is paused once it has been busy for no more than `busy_max_ns` in this time. */
#define IDLE_PAUSE_QUIET_NS (5 * NS_PER_S)

struct idle_pause {
    int64_t busy_max_ns;
    bool paused;
    int64_t quiet_since_ns, quiet_busy_ns;
    int64_t missed_ns; /* the remainder, less than a sample period */
};

/* The state of a CPU that is not paused. */
struct idle_pause idle_pause_new(unsigned cpu_count);

/* Returns whether the CPU is to be paused from now on. `needed` resumes it, and restarts its quiet time. */
bool idle_pause_decide(struct idle_pause *idle_pause, int64_t now_ns, int64_t busy_ns, bool needed);

/* Adds time for which tasks ran unsampled, and returns the number of whole samples missed at `rate_hz`. */
uint64_t idle_pause_miss(struct idle_pause *idle_pause, int64_t ns, uint64_t rate_hz);
