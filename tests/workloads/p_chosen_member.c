/* Truth: false sharing of two members of an element of an array on the stack. One instruction reaches both, through a
 * pointer that each thread chooses. */
#include <stddef.h>

#include "harness.h"

struct tally {
    long sent, received;
};

struct ISOLATED link {
    struct {
        struct tally counters;
    } of_this_side;
};

static struct link *links;

static uint64_t work(long id) {
    struct tally *tally = &links[harness.padded ? id : 0].of_this_side.counters;
    long *own = id ? &tally->received : &tally->sent;
    uint64_t done = 0;
    for (; !harness.stop; done++)
        __atomic_fetch_add(own, 1, __ATOMIC_RELAXED);
    return done;
}

int main(int argc, char **argv) {
    struct link both[2] = {0};
    harness_init(argc, argv);
    links = both;
    harness_run(work, 0, 2);
    links = NULL;
    return 0;
}
