/* Truth: false sharing. Each thread stores to its word under a mutex of its own, whose release waits for the store. If
 * MOVE_US is set, both move to the next line every so many microseconds. */
#include <pthread.h>

#include "harness.h"

enum {
    LINES = 4096,
    BATCH = 500
};

static volatile uint64_t results[2][LINES][8] ISOLATED;
static struct ISOLATED { pthread_mutex_t mutex; } locks[2];
static double move_seconds;

static uint64_t work(long id) {
    uint64_t done = 0, state = (uint64_t)id + 1;
    for (; !harness.stop; done += BATCH) {
        volatile uint64_t *word =
            &results[harness.padded ? id : 0][(long)(clock_seconds(CLOCK_MONOTONIC) / move_seconds) % LINES][id];
        for (int i = 0; i < BATCH; i++) {
            state = mix(state, 2);
            pthread_mutex_lock(&locks[id].mutex);
            *word = state;
            pthread_mutex_unlock(&locks[id].mutex);
        }
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    move_seconds = harness_setting("MOVE_US", 1e18) / 1e6;
    harness_run(work, 0, 2);
    return 0;
}
