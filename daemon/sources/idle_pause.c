#include "daemon/sources/idle_pause.h"

#include <glib.h>

bool doze_decide(struct doze *doze, int64_t now_ns, int64_t busy_ns, bool needed) {
    bool stirred = needed || !doze->quiet_since_ns || busy_ns - doze->quiet_busy_ns > DOZE_BUSY_NS;
    if (stirred || now_ns - doze->quiet_since_ns >= DOZE_QUIET_NS) {
        doze->dozing = !stirred;
        doze->quiet_since_ns = now_ns;
        doze->quiet_busy_ns = busy_ns;
    }
    return doze->dozing;
}

uint64_t doze_miss(struct doze *doze, int64_t ns, uint64_t rate_hz) {
    int64_t period_ns = MAX(NS_PER_S / (int64_t)MAX(rate_hz, 1), 1), missed_ns = doze->missed_ns + MAX(ns, 0);
    doze->missed_ns = missed_ns % period_ns;
    return (uint64_t)(missed_ns / period_ns);
}
