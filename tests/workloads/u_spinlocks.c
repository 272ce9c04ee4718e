/* False sharing: striped spin locks, each with its data, of which every thread takes only its own. */
#include <stdatomic.h>

#include "harness.h"

static ISOLATED struct stripe {
    atomic_flag lock;
    uint32_t entries;
    uint64_t checksum;
} stripes[32];

static uint64_t work(long id) {
    struct stripe *stripe = &stripes[id * (harness.padded ? 16 : 1)];
    uint64_t done = 0, state = id + 1;
    for (; !harness.stop; done++) {
        state = mix(state, 10);
        while (atomic_flag_test_and_set_explicit(&stripe->lock, memory_order_acquire))
            continue;
        stripe->entries++;
        stripe->checksum ^= state;
        atomic_flag_clear_explicit(&stripe->lock, memory_order_release);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    harness_run(work, 0, 2);
    return 0;
}
