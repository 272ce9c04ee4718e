/* Truth: four functions take 30%, 20%, 30% and 20% of a fixed amount of work, which SECONDS scales. Built with
 * EXTRA_PERCENT, the second does so much more. */
#include "harness.h"

#ifndef EXTRA_PERCENT
#define EXTRA_PERCENT 0
#endif

enum {
    TURNS_PER_SECOND = 50,
    ROUNDS_PER_PERCENT = 100000
};

#define STAGE(name, rounds)                      \
    static OPAQUE uint64_t name(uint64_t seed) { \
        return mix(seed + __LINE__, rounds);     \
    }

STAGE(decode, 30 * ROUNDS_PER_PERCENT)
STAGE(validate, 20 * ROUNDS_PER_PERCENT / 100 * (100 + EXTRA_PERCENT))
STAGE(transform, 30 * ROUNDS_PER_PERCENT)
STAGE(encode, 20 * ROUNDS_PER_PERCENT)

int main(int argc, char **argv) {
    harness_init(argc, argv);
    uint64_t state = 1;
    for (long turns = (long)(harness.seconds * TURNS_PER_SECOND + 0.5); turns > 0; turns--)
        state = encode(transform(validate(decode(state))));
    KEEP(state);
    return 0;
}
