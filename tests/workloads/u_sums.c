/* False sharing: partial sums of doubles in a heap array that is reached through a global pointer. */
#include <stdlib.h>

#include "harness.h"

static ISOLATED volatile double *sums;

static uint64_t work(long id) {
    long slot = id * (harness.padded ? 32 : 1);
    uint64_t done = 0;
    for (; !harness.stop; done++) {
        double x = ((double)done + 0.5) * 1e-9;
        sums[slot] += 4.0 / (1.0 + x * x);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    sums = aligned_alloc(256, 512);
    harness_require(sums, "allocate");
    sums[0] = sums[1] = sums[32] = 0;
    harness_run(work, 0, 2);
    return 0;
}
