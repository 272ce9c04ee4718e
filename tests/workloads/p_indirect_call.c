/* Truth: false sharing. One thread calls through a pointer that lies beside the counter of the other. */
#include "harness.h"

static struct ISOLATED handler {
    uint64_t (*volatile step)(uint64_t state);
    long calls;
} handlers[32];

static OPAQUE uint64_t step(uint64_t state) {
    return state * 3 + 1;
}

static uint64_t work(long id) {
    struct handler *handler = &handlers[id && harness.padded];
    uint64_t done = 0, state = 1;
    for (; !harness.stop; done++) {
        state = mix(state, 1);
        if (id)
            __atomic_fetch_add(&handler->calls, 1, __ATOMIC_RELAXED);
        else
            state = handler->step(state);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    handlers[0].step = step;
    harness_run(work, 0, 2);
    return 0;
}
