/* Truth: false sharing spread over the 2048 lines of an interleaved histogram. No one line is hot. */
#include "harness.h"

enum {
    BINS = 8192
};

static long bins[2 * BINS] ISOLATED;

static uint64_t work(long id) {
    uint64_t done = 0, state = id + 1;
    for (; !harness.stop; done++) {
        state = mix(state, 1);
        uint64_t bin = harness.padded ? id * BINS + state % BINS : state % BINS * 2 + id;
        __atomic_fetch_add(&bins[bin], 1, __ATOMIC_RELAXED);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    harness_run(work, 0, 2);
    return 0;
}
