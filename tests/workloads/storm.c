/* Truth: two threads on the first CPU pass a byte back and forth, switching as fast as the kernel can. Prints the
 * process's own count, as "switches COUNT". */
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "harness.h"

static int there[2], back[2];

static void *echo(void *unused) {
    char byte;
    while (read(there[0], &byte, 1) == 1)
        harness_require(write(back[1], &byte, 1) == 1, "answer");
    return unused;
}

static OPAQUE void work(void) {
    char byte = 0;
    double end = clock_seconds(CLOCK_MONOTONIC) + harness.seconds;
    while (clock_seconds(CLOCK_MONOTONIC) < end)
        harness_require(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1, "pass the byte");
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    harness_pin(0);
    harness_require(pipe(there) == 0 && pipe(back) == 0, "make the pipes");
    pthread_t thread;
    harness_require(pthread_create(&thread, NULL, echo, NULL) == 0, "start a thread");
    work();
    close(there[1]);
    pthread_join(thread, NULL);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("switches %ld\n", usage.ru_nvcsw + usage.ru_nivcsw);
    return 0;
}
