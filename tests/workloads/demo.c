/* A toy order pipeline. Truth: the threads "parser" and "matcher" falsely share the two counters of the global "stats",
 * at offsets 0 and 8, and "reporter" wakes every 5 ms. */
#include <pthread.h>
#include <stdatomic.h>

#include "harness.h"

enum {
    BATCH = 256
};

/* The flaw: each of the first two fields has its own writer, and they are on one line. */
static struct {
    atomic_long parsed, matched;
    char gap[240];
    atomic_long matched_apart;
} stats ISOLATED;

static OPAQUE uint64_t parse_orders(uint64_t state) {
    for (int i = 0; i < BATCH; i++) {
        state = mix(state, 3);
        atomic_fetch_add_explicit(&stats.parsed, 1, memory_order_relaxed);
    }
    return state;
}

static OPAQUE uint64_t match_orders(uint64_t state) {
    atomic_long *matched = harness.padded ? &stats.matched_apart : &stats.matched;
    for (int i = 0; i < BATCH; i++) {
        state = mix(state, 3);
        atomic_fetch_add_explicit(matched, 1, memory_order_relaxed);
    }
    return state;
}

static OPAQUE uint64_t verify_checksums(uint64_t state) {
    return mix(state, 4 * BATCH);
}

static OPAQUE uint64_t update_prices(uint64_t state) {
    return mix(state, 2 * BATCH);
}

static OPAQUE uint64_t format_report(uint64_t state) {
    return mix(state, 100 * BATCH);
}

static void *report(void *unused) {
    for (uint64_t state = 1; !harness.stop; state = format_report(state))
        harness_sleep(0.005);
    return unused;
}

static uint64_t work(long id) {
    pthread_setname_np(pthread_self(), id == 0 ? "parser" : "matcher");
    uint64_t done = 0, state = id + 1;
    for (; !harness.stop; done += BATCH)
        state = id == 0 ? verify_checksums(parse_orders(state)) : update_prices(match_orders(state));
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    pthread_t reporter;
    harness_require(pthread_create(&reporter, NULL, report, NULL) == 0, "start a thread");
    pthread_setname_np(reporter, "reporter");
    harness_run(work, 0, 2);
    pthread_join(reporter, NULL);
    return 0;
}
