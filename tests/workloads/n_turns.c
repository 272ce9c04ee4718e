/* Truth: no sharing that matters. Two threads take turns at a line, for TURN_US microseconds each (default 50). The one
 * that waits computes, and looks at the turn now and then. */
#include "harness.h"

static long totals[8] ISOLATED;
static volatile long turn ISOLATED;
static double turn_seconds;

static uint64_t work(long id) {
    uint64_t done = 0, state = (uint64_t)id + 1;
    for (; !harness.stop; done++) {
        while (turn != id && !harness.stop)
            state = mix(state, 400);
        for (double end = clock_seconds(CLOCK_MONOTONIC) + turn_seconds; clock_seconds(CLOCK_MONOTONIC) < end;)
            for (int i = 0; i < 200; i++)
                __atomic_fetch_add(&totals[id], 1, __ATOMIC_RELAXED);
        turn = !id;
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    turn_seconds = harness_setting("TURN_US", 50) / 1e6;
    harness_run(work, 0, 2);
    return 0;
}
