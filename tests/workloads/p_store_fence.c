/* Truth: false sharing of plain stores. An atomic on a private line follows and waits for the store buffer to drain, so
 * the stall lands on the wrong line. */
#include "harness.h"

static volatile long slot[64] ISOLATED;
static long own[64] ISOLATED;

static OPAQUE void publish(volatile long *word, uint64_t value) {
    *word = (long)value;
}

static uint64_t work(long id) {
    volatile long *mine = &slot[id * (harness.padded ? 32 : 1)];
    uint64_t done = 0, state = 1;
    for (; !harness.stop; done++) {
        publish(mine, done);
        state = mix(state, 3);
        __atomic_fetch_add(&own[id * 32], 1, __ATOMIC_SEQ_CST);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    harness_run(work, 0, 2);
    return 0;
}
