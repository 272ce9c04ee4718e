/* Truth: false sharing between a writer and a reader. The store is in a callee and computation follows it, so it drains
 * from the store buffer unseen: only the reader stalls. */
#include "harness.h"

static volatile long field[64] ISOLATED;

static OPAQUE void publish(volatile long *word, uint64_t value) {
    *word = (long)value;
}

static OPAQUE uint64_t compute(uint64_t state, int rounds) {
    return mix(state, rounds);
}

static uint64_t work(long id) {
    volatile long *watched = &field[harness.padded ? 32 : 1];
    uint64_t done = 0, state = 1;
    if (id == 0) {
        for (; !harness.stop; done++) {
            state = compute(state, 150);
            publish(field, state);
        }
    } else {
        for (; !harness.stop; done++)
            state = mix(state + *watched, 3);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    harness_run(work, 0, 2);
    return 0;
}
