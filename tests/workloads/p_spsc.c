/* Truth: false sharing of a queue's head and tail, on top of the true sharing of its indices and slots. The padded twin
 * keeps the true sharing. */
#include "harness.h"

enum {
    SLOTS = 1024
};

static uint64_t idx[64] ISOLATED, ring[SLOTS] ISOLATED;

static uint64_t work(long id) {
    uint64_t *head = idx, *tail = &idx[harness.padded ? 32 : 1];
    uint64_t done = 0, seen = 0, sum = 0;
    /* Each side's release hands over the slots before its index, and the other side's acquire takes them. */
    if (id == 0) {
        while (!harness.stop) {
            if (done - seen == SLOTS) {
                seen = __atomic_load_n(tail, __ATOMIC_ACQUIRE);
                continue;
            }
            ring[done % SLOTS] = done;
            __atomic_store_n(head, ++done, __ATOMIC_RELEASE);
        }
    } else {
        while (!harness.stop) {
            if (done == seen) {
                seen = __atomic_load_n(head, __ATOMIC_ACQUIRE);
                continue;
            }
            sum += ring[done % SLOTS];
            KEEP(sum);
            __atomic_store_n(tail, ++done, __ATOMIC_RELEASE);
        }
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    harness_run(work, 0, 2);
    return 0;
}
