/* Truth: false sharing in a heap array of per-thread accumulators, as in Phoenix's linear_regression. It is also built
 * at -O0, where every access goes through a pointer reloaded from the stack. */
#include <stdlib.h>
#include <string.h>

#include "harness.h"

enum {
    POINT_BYTES = 4096
};

/* `pts` may alias the sums, which is what keeps them in memory. */
struct acc {
    char *pts;
    long sx, sy, sxx, syy, sxy;
};

static char *heap;

static __attribute__((noinline)) void pass(struct acc *acc) {
    for (int i = 0; i < POINT_BYTES; i += 2) {
        acc->sx += acc->pts[i];
        acc->sxx += (long)(acc->pts[i] * acc->pts[i]);
        acc->sy += acc->pts[i + 1];
        acc->syy += (long)(acc->pts[i + 1] * acc->pts[i + 1]);
        acc->sxy += (long)(acc->pts[i] * acc->pts[i + 1]);
    }
}

static uint64_t work(long id) {
    struct acc *acc = (struct acc *)(heap + id * (harness.padded ? 256 : sizeof *acc));
    acc->pts = malloc(POINT_BYTES);
    harness_require(acc->pts != NULL, "allocate the points");
    memset(acc->pts, 3, POINT_BYTES);
    uint64_t done = 0;
    for (; !harness.stop; done++)
        pass(acc);
    free(acc->pts);
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    heap = aligned_alloc(256, 512);
    harness_require(heap != NULL, "allocate the accumulators");
    memset(heap, 0, 512);
    harness_run(work, 0, 2);
    free(heap);
    return 0;
}
