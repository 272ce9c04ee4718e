/* Truth: nothing contends. The threads take turns of at least 300 microseconds on one heap frame. Between its turns, a
 * thread computes in registers and seldom looks at the owner flag. */
#include <stdatomic.h>
#include <stdlib.h>

#include "../harness.h"

struct ISOLATED frame {
    uint32_t samples[64];
};

static ISOLATED struct frame *frame;
static struct ISOLATED { atomic_long owner; } turn;

static OPAQUE void frame_smooth(struct frame *target, uint32_t carry) {
    for (int i = 0; i < 64; i++)
        carry = target->samples[i] = (target->samples[i] * 3 + carry) / 4;
}

static uint64_t work(long id) {
    uint64_t done = 0, noise = (uint64_t)id + 1;
    while (!harness.stop) {
        noise = mix(noise, 5000);
        if (atomic_load(&turn.owner) != id)
            continue;
        double deadline = clock_seconds(CLOCK_MONOTONIC) + 300e-6;
        while (clock_seconds(CLOCK_MONOTONIC) < deadline)
            for (int i = 0; i < 32; i++, done++)
                frame_smooth(frame, (uint32_t)((noise + done) & 0xffff));
        atomic_store(&turn.owner, 1 - id);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    frame = aligned_alloc(256, sizeof *frame);
    harness_require(frame, "allocate");
    *frame = (struct frame){0};
    harness_run(work, 0, 2);
    return 0;
}
