/* Truth: false sharing. Each counter has one writer at a time. The threads swap counters every SWAP_US microseconds
 * (default 20000), as those of a pool swap tasks. */
#include "harness.h"

enum {
    BATCH = 500
};

static long counter[64] ISOLATED;
static double swap_seconds;

static uint64_t work(long id) {
    uint64_t done = 0;
    for (; !harness.stop; done += BATCH) {
        long task = ((long)(clock_seconds(CLOCK_MONOTONIC) / swap_seconds) + id) & 1;
        long *word = &counter[task * (harness.padded ? 32 : 1)];
        for (int i = 0; i < BATCH; i++)
            __atomic_fetch_add(word, 1, __ATOMIC_RELAXED);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    swap_seconds = harness_setting("SWAP_US", 20000) / 1e6;
    harness_run(work, 0, 2);
    return 0;
}
