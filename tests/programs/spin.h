/* What the programs share: work that lasts for a given CPU time, however busy the machine is. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../workloads/harness.h"

/* Repeats the next statement until the thread has used so much more CPU time. */
#define FOR_CPU_SECONDS(seconds)                                           \
    for (double end_ = clock_seconds(CLOCK_THREAD_CPUTIME_ID) + (seconds); \
         clock_seconds(CLOCK_THREAD_CPUTIME_ID) < end_;)

#define SPIN(seconds) FOR_CPU_SECONDS(seconds) mix(1, 100000)

/* After a call, keeps it from becoming a jump. */
#define KEEP_FRAME() __asm__ volatile("")

static inline void require(bool ok, const char *what) {
    if (ok)
        return;
    perror(what);
    exit(1);
}
