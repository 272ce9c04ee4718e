/* "stalls SECONDS": after half a second, prints the percentage of time that a loop loses in gaps of over 2 µs.
 * Stalls.java and stalls.py in tests/programs do the same. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now_s(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double lost_percent(double seconds) {
    double last = now_s(), end = last + seconds, lost = 0;
    while (last < end) {
        double now = now_s();
        lost += now - last > 2e-6 ? now - last : 0;
        last = now;
    }
    return 100 * lost / seconds;
}

int main(int argc, char **argv) {
    lost_percent(0.5);
    printf("lost %.4f\n", lost_percent(argc > 1 ? strtod(argv[1], NULL) : 1));
    return 0;
}
