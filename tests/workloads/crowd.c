/* Truth: THREADS threads, 1000 by default, are all runnable for SECONDS. It prints the CPU time that they took. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "harness.h"

enum {
    STACK_SIZE = 128 << 10,
    ROUNDS = 10000
};

static pthread_barrier_t ready;
static double end_seconds;

static OPAQUE void *spin(void *state) {
    pthread_barrier_wait(&ready);
    while (clock_seconds(CLOCK_MONOTONIC) < end_seconds)
        mix(1, ROUNDS);
    return state;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    unsigned count = (unsigned)harness_setting("THREADS", 1000);
    pthread_t *threads = calloc(count, sizeof *threads);
    pthread_attr_t attributes;
    harness_require(threads && pthread_attr_init(&attributes) == 0 &&
                        pthread_attr_setstacksize(&attributes, STACK_SIZE) == 0 &&
                        pthread_barrier_init(&ready, NULL, count + 1) == 0,
                    "prepare the threads");
    for (unsigned i = 0; i < count; i++)
        harness_require(pthread_create(&threads[i], &attributes, spin, NULL) == 0, "start a thread");
    end_seconds = clock_seconds(CLOCK_MONOTONIC) + harness.seconds;
    pthread_barrier_wait(&ready);
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    printf("cpu_ns %.0f\n", 1e9 * clock_seconds(CLOCK_PROCESS_CPUTIME_ID));
    free(threads);
    return 0;
}
