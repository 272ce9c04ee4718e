/* Truth: false sharing. The threads sweep the even and the odd particles of a heap array, and write `position` and
 * `velocity` on the same lines. The twin gives each thread one half of the array. */
#include <stdlib.h>

#include "../harness.h"

enum {
    COUNT = 128
};

struct particle {
    double position, velocity;
};

static ISOLATED struct particle *particles;

static OPAQUE void particle_advance(struct particle *particle, double step) {
    double force = -particle->position / (1 + particle->position * particle->position);
    particle->velocity += force * step;
    particle->position += particle->velocity * step;
}

static uint64_t work(long id) {
    long first = harness.padded ? id * COUNT / 2 : id, stride = harness.padded ? 1 : 2;
    uint64_t done = 0;
    while (!harness.stop)
        for (long i = 0; i < COUNT / 2; i++, done++)
            particle_advance(&particles[first + i * stride], 0.01);
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    particles = aligned_alloc(256, COUNT * sizeof *particles);
    harness_require(particles, "allocate");
    for (int i = 0; i < COUNT; i++)
        particles[i] = (struct particle){.position = i + 1};
    harness_run(work, 0, 2);
    return 0;
}
