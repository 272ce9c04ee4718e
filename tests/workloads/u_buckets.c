/* Truth: true sharing spread over the 512 lines of one table of counts. Padded, each thread has its own table. */
#include "harness.h"

enum {
    BUCKETS = 4096
};

static ISOLATED long counts[2][BUCKETS];

static uint64_t work(long id) {
    uint64_t done = 0, key = (uint64_t)id + 1;
    long *table = counts[harness.padded ? id : 0];
    for (; !harness.stop; done++) {
        key = mix(key, 2);
        __atomic_fetch_add(&table[key % BUCKETS], 1, __ATOMIC_RELAXED);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    harness_run(work, 0, 2);
    return 0;
}
