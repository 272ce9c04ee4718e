#include "daemon/sources/idle_pause.h"

#include <glib.h>

/* Housekeeping gathers on the few CPUs of a small host. On a large one, a little on each would add up to real work. */
#define HOST_BUSY_NS (160 * NS_PER_MS)
#define BUSY_MIN_NS (5 * NS_PER_MS)
#define BUSY_MAX_NS (50 * NS_PER_MS)

struct idle_pause idle_pause_new(unsigned cpu_count) {
    return (struct idle_pause){CLAMP(HOST_BUSY_NS / MAX(cpu_count, 1), BUSY_MIN_NS, BUSY_MAX_NS)};
}

bool idle_pause_decide(struct idle_pause *idle_pause, int64_t now_ns, int64_t busy_ns, bool needed) {
    bool is_active =
        needed || !idle_pause->quiet_since_ns || busy_ns - idle_pause->quiet_busy_ns > idle_pause->busy_max_ns;
    if (is_active || now_ns - idle_pause->quiet_since_ns >= IDLE_PAUSE_QUIET_NS) {
        idle_pause->paused = !is_active;
        idle_pause->quiet_since_ns = now_ns;
        idle_pause->quiet_busy_ns = busy_ns;
    }
    return idle_pause->paused;
}

uint64_t idle_pause_miss(struct idle_pause *idle_pause, int64_t ns, uint64_t rate_hz) {
    int64_t period_ns = MAX(NS_PER_S / (int64_t)MAX(rate_hz, 1), 1), missed_ns = idle_pause->missed_ns + MAX(ns, 0);
    idle_pause->missed_ns = missed_ns % period_ns;
    return (uint64_t)(missed_ns / period_ns);
}
