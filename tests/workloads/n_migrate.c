/* Truth: no sharing. One thread updates a line, and changes CPU about every millisecond. */
#include "harness.h"

enum {
    UPDATES_PER_VISIT = 300000
};

static long counter[8] ISOLATED;

static uint64_t work(long id) {
    uint64_t visits = id;
    for (; !harness.stop; visits++) {
        harness_pin((long)(visits & 1));
        for (int i = 0; i < UPDATES_PER_VISIT; i++)
            __atomic_fetch_add(&counter[visits & 1], 1, __ATOMIC_RELAXED);
    }
    return visits;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    harness_run(work, 0, 1);
    return 0;
}
