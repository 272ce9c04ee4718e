/* Truth: false sharing in which both threads only store. Private stores queue up behind the contended one, so the stall
 * lands on innocent instructions. */
#include "harness.h"

static volatile long slot[64] ISOLATED;

static uint64_t work(long id) {
    volatile long *mine = &slot[id * (harness.padded ? 32 : 1)];
    volatile long own[64] = {0};
    uint64_t done = 0;
    for (; !harness.stop; done++) {
        *mine = (long)done;
        for (int i = 0; i < 24; i++)
            own[(done + i) & 63] = (long)done;
    }
    (void)own[0];
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    harness_run(work, 0, 2);
    return 0;
}
