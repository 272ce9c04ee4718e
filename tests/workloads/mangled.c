/* Truth: all the time goes to a function with the C++ symbol of geometry::Mesh::refine(int). The symbol is spelled out,
 * so that the build needs no C++ compiler. */
#include "harness.h"

uint64_t refine(int rounds) __asm__("_ZN8geometry4Mesh6refineEi");

OPAQUE uint64_t refine(int rounds) {
    return mix(1, rounds);
}

static uint64_t work(long id) {
    (void)id;
    uint64_t done = 0;
    for (; !harness.stop; done++)
        refine(10000);
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    harness_run(work, 0, 1);
    return 0;
}
