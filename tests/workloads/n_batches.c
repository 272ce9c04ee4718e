/* No contention: one thread fills batches of 64 KiB, and the other works through each after it is handed over. */
#include <semaphore.h>

#include "harness.h"

enum {
    BATCHES = 4,
    WORDS = 8192,
    PASSES = 100
};

static ISOLATED volatile uint64_t batches[BATCHES][WORDS];
static ISOLATED sem_t available[2]; /* empty batches, and full ones */

static uint64_t work(long id) {
    uint64_t done = 0;
    for (; !harness.stop; done++) {
        sem_wait(&available[id]);
        volatile uint64_t *batch = batches[done % BATCHES];
        for (int i = 0; i < PASSES * WORDS; i++)
            batch[i % WORDS] = batch[i % WORDS] * 3 + (uint64_t)id;
        sem_post(&available[!id]);
    }
    sem_post(&available[!id]);
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    sem_init(&available[0], 0, BATCHES);
    sem_init(&available[1], 0, 0);
    harness_run(work, 0, 2);
    return 0;
}
