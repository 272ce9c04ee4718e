/* Prints what a call of ringside_ops and of ringside_value takes, in nanoseconds. */
#include <ringside.h>
#include <stdio.h>
#include <time.h>

enum {
    CALLS = 10000000
};

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(void) {
    double start_ns = now_ns();
    for (int i = 0; i < CALLS; i++) {
        ringside_ops(1);
        __asm__ volatile("" ::: "memory");
    }
    double middle_ns = now_ns();
    for (int i = 0; i < CALLS; i++) {
        ringside_value("size", i);
        __asm__ volatile("" ::: "memory");
    }
    printf("ops %f value %f\n", (middle_ns - start_ns) / CALLS, (now_ns() - middle_ns) / CALLS);
    return 0;
}
