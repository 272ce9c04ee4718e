/* Truth: false sharing on the heap. One thread adds to the `done` of its element, and the other reads the `limit` of
 * the next. At -O0 the pointer to it lies in the red zone. */
#include <stdlib.h>

#include "harness.h"

struct worker {
    volatile long limit;
    long unused[2];
    volatile long done;
};

static struct worker *workers;

static uint64_t work(long id) {
    struct worker *own = &workers[id * (harness.padded ? 8 : 1)];
    uint64_t done = 0, state = (uint64_t)id + 1;
    for (; !harness.stop; done++) {
        state = mix(state, 2);
        if (id)
            state += (uint64_t)own->limit;
        else
            own->done += (long)(state & 1);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    workers = aligned_alloc(512, 16 * sizeof *workers);
    harness_require(workers, "allocate");
    harness_run(work, 0, 2);
    return 0;
}
