/* No contention: two threads fill buffers of their own, and swap them at a barrier every few milliseconds. */
#include <pthread.h>

#include "harness.h"

enum {
    WORDS = 4096,
    PASSES = 400
};

static ISOLATED volatile uint64_t buffers[2][WORDS];
static ISOLATED pthread_barrier_t barrier;
static ISOLATED volatile int stopping;

static uint64_t work(long id) {
    uint64_t done = 0;
    for (; !stopping; done++) {
        volatile uint64_t *buffer = buffers[(done + id) % 2];
        for (int i = 0; i < PASSES * WORDS; i++)
            buffer[i % WORDS] += i;
        if (pthread_barrier_wait(&barrier))
            stopping = harness.stop;
        pthread_barrier_wait(&barrier);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    pthread_barrier_init(&barrier, NULL, 2);
    harness_run(work, 0, 2);
    return 0;
}
