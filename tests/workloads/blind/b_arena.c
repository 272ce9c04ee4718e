/* Truth: nothing contends. In each round, the threads take padded nodes from one bump allocator, which is reset between
 * rounds. An address can pass from one thread to the other, but only from one round to the next. */
#include <pthread.h>
#include <stdlib.h>

#include "../harness.h"

enum {
    BATCH = 16,
    CAPACITY = 2 * BATCH
};

struct ISOLATED node {
    uint64_t value, visits;
};

static struct ISOLATED {
    struct node *nodes;
    size_t used;
    bool finished;
} arena;
static ISOLATED pthread_barrier_t round_end;

static OPAQUE void node_refine(struct node *node) {
    node->value = mix(node->value + node->visits++, 4);
}

static uint64_t work(long id) {
    uint64_t done = 0;
    while (!arena.finished) {
        struct node *batch = &arena.nodes[__atomic_fetch_add(&arena.used, BATCH, __ATOMIC_RELAXED)];
        for (int i = 0; i < BATCH; i++) {
            batch[i] = (struct node){.value = done + (uint64_t)id + 1};
            for (int step = 0; step < 10000; step++, done++)
                node_refine(&batch[i]);
        }
        if (pthread_barrier_wait(&round_end) != 0) {
            arena.used = 0;
            arena.finished = harness.stop;
        }
        pthread_barrier_wait(&round_end);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    arena.nodes = aligned_alloc(256, CAPACITY * sizeof(struct node));
    harness_require(arena.nodes, "allocate");
    pthread_barrier_init(&round_end, NULL, 2);
    harness_run(work, 0, 2);
    return 0;
}
