/* Truth: false sharing of two adjacent plain counters, with computation between the updates. */
#include "harness.h"

static volatile long counter[64] ISOLATED;

static uint64_t work(long id) {
    volatile long *mine = &counter[id * (harness.padded ? 32 : 1)];
    uint64_t done = 0, state = id + 1;
    for (; !harness.stop; done++) {
        state = mix(state, 3);
        *mine += (long)(state & 3);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    harness_run(work, 0, 2);
    return 0;
}
