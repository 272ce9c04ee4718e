/* Truth: no sharing. Both threads only read the line. A store to it, which never runs, ends the other arm of an if,
 * just before the address that the reading arm jumps to. */
#include "harness.h"

static volatile long settings[8] ISOLATED;

static uint64_t work(long id) {
    uint64_t done = 0, state = (uint64_t)id + 1;
    for (; !harness.stop; done++) {
        state = mix(state, 1);
        __asm__ volatile("cmp $0, %2; jl 1f; xor (%1), %0; jmp 2f; 1: mov %0, 16(%1); 2:"
                         : "+r"(state)
                         : "r"(settings), "r"(id)
                         : "memory", "cc");
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    harness_run(work, 0, 2);
    return 0;
}
