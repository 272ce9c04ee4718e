/* Truth: false sharing. Each thread adds to its own element of `volume` in the current window of a heap ring. The
 * window, and so the contended line, changes every 3 ms. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "../harness.h"

enum {
    WINDOWS = 64
};

struct window {
    atomic_ulong volume[64];
};

static ISOLATED struct window *windows;

static uint64_t work(long id) {
    long feed = id * (harness.padded ? 32 : 1);
    uint64_t done = 0, trade = (uint64_t)id + 1;
    while (!harness.stop) {
        struct window *window = &windows[(uint64_t)(clock_seconds(CLOCK_MONOTONIC) / 0.003) % WINDOWS];
        for (int i = 0; i < 500; i++, done++) {
            trade = mix(trade, 3);
            atomic_fetch_add_explicit(&window->volume[feed], trade % 100 * (trade >> 54), memory_order_relaxed);
        }
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    windows = aligned_alloc(256, WINDOWS * sizeof *windows);
    harness_require(windows, "allocate");
    memset(windows, 0, WINDOWS * sizeof *windows);
    harness_run(work, 0, 2);
    return 0;
}
