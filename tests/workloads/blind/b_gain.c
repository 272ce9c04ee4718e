/* Truth: nothing contends. Both threads read `gain` for every sample. Thread 0 writes it about 3,000 times a second. */
#include <stdatomic.h>
#include <stdlib.h>

#include "../harness.h"

struct ISOLATED mixer {
    atomic_uint gain;
};

static ISOLATED struct mixer *mixer;

static uint64_t work(long id) {
    uint64_t done = 0, noise = (uint64_t)id + 1, level = 0;
    double next_change = 0;
    while (!harness.stop) {
        for (int i = 0; i < 1000; i++, done++) {
            noise = mix(noise, 2);
            level = (level * 15 + (noise & 0xffff) * atomic_load(&mixer->gain)) / 16;
        }
        KEEP(level);
        double now = clock_seconds(CLOCK_MONOTONIC);
        if (id == 0 && now >= next_change) {
            atomic_store(&mixer->gain, (unsigned)(50 + level % 100));
            next_change = now + 1.0 / 3000;
        }
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    mixer = aligned_alloc(256, sizeof *mixer);
    harness_require(mixer, "allocate");
    atomic_init(&mixer->gain, 100);
    harness_run(work, 0, 2);
    return 0;
}
