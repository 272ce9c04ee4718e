/* Linked into a daemon for tests, with --wrap=idle_pause_decide: every core seems idle, and its quiet time is 100 ms.
 */
#include "daemon/sources/idle_pause.h"

bool __real_idle_pause_decide(struct idle_pause *idle_pause, int64_t now_ns, int64_t busy_ns, bool needed);

bool __wrap_idle_pause_decide(struct idle_pause *idle_pause, int64_t now_ns, int64_t busy_ns, bool needed) {
    (void)busy_ns;
    return __real_idle_pause_decide(idle_pause, now_ns * (IDLE_PAUSE_QUIET_NS / (100 * NS_PER_MS)), 0, needed);
}
