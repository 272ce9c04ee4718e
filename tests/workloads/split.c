/* Truth: 70% of SECONDS of CPU time goes to burn_seventy and 30% to burn_thirty, both called from work. The thread's
 * own CPU clock meters them, so that the split holds on a busy host. */
#include "harness.h"

#define ROUND_SECONDS 0.1

/* Reading the clock is a system call, so it comes only after about 0.2 ms of computation. */
static inline __attribute__((always_inline)) uint64_t burn_until(double cpu_seconds, uint64_t state) {
    while (clock_seconds(CLOCK_THREAD_CPUTIME_ID) < cpu_seconds)
        state = mix(state, 100000);
    return state;
}

static OPAQUE uint64_t burn_seventy(double round_start) {
    return burn_until(round_start + 0.7 * ROUND_SECONDS, 70);
}

static OPAQUE uint64_t burn_thirty(double round_start) {
    return burn_until(round_start + ROUND_SECONDS, 30);
}

static OPAQUE void work(void) {
    double start = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
    for (int round = 0; (round + 0.5) * ROUND_SECONDS < harness.seconds; round++) {
        burn_seventy(start + round * ROUND_SECONDS);
        burn_thirty(start + round * ROUND_SECONDS);
    }
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    work();
    return 0;
}
