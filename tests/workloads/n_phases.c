/* Truth: no sharing. Two threads trade two lines every PHASE_US microseconds (default 20000). Both are always busy and
 * both write both lines, but never at the same time. */
#include "harness.h"

static long buf[2][32] ISOLATED;
static double phase;

static uint64_t work(long id) {
    uint64_t done = 0;
    for (; !harness.stop; done++) {
        long line = harness.padded ? id : ((long)(clock_seconds(CLOCK_MONOTONIC) / phase) + id) & 1;
        long *word = &buf[line][id];
        for (int i = 0; i < 200; i++)
            __atomic_fetch_add(word, 1, __ATOMIC_RELAXED);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    phase = harness_setting("PHASE_US", 20000) / 1e6;
    harness_run(work, 0, 2);
    return 0;
}
