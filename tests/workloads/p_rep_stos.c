/* Truth: false sharing. Each thread clears its own buffer with rep stos. One ends in the line in which the other
 * starts. */
#include "harness.h"

enum {
    BUFFER_WORDS = 34
};

static long buffers[4 * BUFFER_WORDS] ISOLATED;

static uint64_t work(long id) {
    long *buffer = buffers + id * BUFFER_WORDS * (harness.padded ? 2 : 1);
    uint64_t done = 0, state = (uint64_t)id + 1;
    for (; !harness.stop; done++) {
        long *at = buffer, words = BUFFER_WORDS;
        __asm__ volatile("rep stosq" : "+D"(at), "+c"(words) : "a"(state) : "memory");
        state = mix(state, 2);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    harness_run(work, 0, 2);
    return 0;
}
