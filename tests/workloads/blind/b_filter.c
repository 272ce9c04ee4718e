/* Truth: false sharing. A filter is on the main thread's stack. Thread 0 increments the atomic `accepted`, beside the
 * read-only `threshold` and `modulus` that both threads read. The twin counts in a distant filter. */
#include <stdatomic.h>

#include "../harness.h"

struct filter {
    uint64_t threshold, modulus;
    atomic_ulong accepted;
};

static ISOLATED struct filter *filter;

static OPAQUE bool filter_accepts(const struct filter *settings, uint64_t key) {
    return key % settings->modulus >= settings->threshold;
}

static uint64_t work(long id) {
    struct filter *totals = &filter[harness.padded ? 16 : 0];
    uint64_t done = 0, key = (uint64_t)id + 1;
    for (; !harness.stop; done++) {
        key = mix(key, 4);
        bool accepted = filter_accepts(filter, key);
        if (id == 0)
            atomic_fetch_add(&totals->accepted, accepted);
        else
            key += accepted;
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    ISOLATED struct filter on_stack[32] = {{.threshold = 400, .modulus = 1009}};
    filter = on_stack;
    harness_run(work, 0, 2);
    return 0;
}
