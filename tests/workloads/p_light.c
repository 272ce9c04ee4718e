/* Truth: false sharing that takes a small part of the time: 3% to 30%, depending on how far apart the CPUs are. */
#include "harness.h"

static long counter[64] ISOLATED;

static uint64_t work(long id) {
    long *mine = &counter[id * (harness.padded ? 32 : 1)];
    uint64_t done = 0, state = id + 1;
    for (; !harness.stop; done++) {
        state = mix(state, 120);
        __atomic_fetch_add(mine, 1, __ATOMIC_RELAXED);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    harness_run(work, 0, 2);
    return 0;
}
