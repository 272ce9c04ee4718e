/* Truth: false sharing. Thread 0 updates its own thread-local word, relative to %fs, and thread 1 updates the next word
 * through a pointer. */
#include "harness.h"

static __thread long mine[64] ISOLATED;
static long *volatile remote ISOLATED;

static uint64_t work(long id) {
    uint64_t done = 0, state = 1;
    if (id == 0) {
        remote = &mine[harness.padded ? 32 : 1];
        for (; !harness.stop; done++) {
            state = mix(state, 3);
            __asm__ volatile("lock incq %%fs:mine@tpoff" ::: "memory");
        }
    } else {
        while (!remote)
            continue;
        for (long *theirs = remote; !harness.stop; done++) {
            state = mix(state, 3);
            __atomic_fetch_add(theirs, 1, __ATOMIC_RELAXED);
        }
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    harness_run(work, 0, 2);
    return 0;
}
