/* Truth: no sharing that matters. Both threads read a line all the time, from their own caches. Thread 0 also writes
 * the next word once in READS reads (default 300000, about 1000 writes a second). */
#include "harness.h"

static volatile long config[64] ISOLATED;

static uint64_t work(long id) {
    volatile long *written = &config[harness.padded ? 32 : 1];
    long reads = (long)harness_setting("READS", 300000);
    uint64_t done = 0, index = 0, sum = 0;
    for (; !harness.stop; done++) {
        for (long i = 0; i < reads; i++) {
            long value = config[index];
            /* The index outlives the load, so that a sample's registers still give its address. */
            __asm__ volatile("" : "+r"(value), "+r"(index));
            sum += value;
            index = sum & 4;
        }
        if (id == 0)
            *written = (long)done;
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    harness_run(work, 0, 2);
    return 0;
}
