/* Truth: false sharing, where the load that stalls overwrites its own base register: mov 8(%rax),%rax. */
#include "harness.h"

struct cell {
    long id, count;
};

static struct cell cells[32] ISOLATED;

static OPAQUE long get(struct cell **handle) {
    return (*handle)->count;
}

static OPAQUE void set(struct cell **handle, long count) {
    (*handle)->count = count;
}

static uint64_t work(long id) {
    struct cell *mine = &cells[id * (harness.padded ? 16 : 1)];
    uint64_t done = 0;
    for (; !harness.stop; done++)
        set(&mine, (long)mix((uint64_t)get(&mine) + 1, 3));
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    harness_run(work, 0, 2);
    return 0;
}
