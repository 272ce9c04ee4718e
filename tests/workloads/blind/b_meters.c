/* Truth: false sharing. Each thread adds to `bytes` and `packets` of its own meter in MAP_SHARED memory, on one line.
 * Thread 0 also resets both meters once in 200,000 of its packets. */
#include <stdatomic.h>
#include <sys/mman.h>

#include "../harness.h"

struct meter {
    atomic_ulong packets, bytes;
};

static ISOLATED struct meter *meters;

static void meter_reset(struct meter *meter) {
    atomic_store(&meter->packets, 0);
    atomic_store(&meter->bytes, 0);
}

static uint64_t work(long id) {
    long stride = harness.padded ? 16 : 1;
    struct meter *meter = &meters[id * stride];
    uint64_t done = 0, header = (uint64_t)id + 1;
    for (; !harness.stop; done++) {
        header = mix(header, 12);
        atomic_fetch_add(&meter->packets, 1);
        atomic_fetch_add(&meter->bytes, 64 + header % 1437);
        if (id == 0 && done % 200000 == 0) {
            meter_reset(&meters[0]);
            meter_reset(&meters[stride]);
        }
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    meters = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    harness_require(meters != MAP_FAILED, "map shared memory");
    harness_run(work, 0, 2);
    return 0;
}
