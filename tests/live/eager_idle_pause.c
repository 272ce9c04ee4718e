/* Linked into a daemon for tests, with --wrap=doze_decide: every core seems idle, and its quiet time is 100 ms. */
#include "daemon/sources/idle_pause.h"

bool __real_doze_decide(struct doze *doze, int64_t now_ns, int64_t busy_ns, bool needed);

bool __wrap_doze_decide(struct doze *doze, int64_t now_ns, int64_t busy_ns, bool needed) {
    (void)busy_ns;
    return __real_doze_decide(doze, now_ns * (DOZE_QUIET_NS / (100 * NS_PER_MS)), 0, needed);
}
