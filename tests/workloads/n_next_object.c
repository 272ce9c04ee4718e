/* Truth: no sharing. Each round takes the next object of an arena, whose two members are a line apart. A member shares
 * its line with one of the next object, which is used only in the next round. */
#include "harness.h"

enum {
    OBJECTS = 20000,
    ADDITIONS = 1000000
};

static struct { volatile long first, unused[7], second, tail; } arena[OBJECTS] ISOLATED;
static struct ISOLATED { volatile long finished; } progress[2];

static uint64_t work(long id) {
    long round = 1;
    for (; !harness.stop; round++) {
        volatile long *member = id ? &arena[round % OBJECTS].second : &arena[round % OBJECTS].first;
        for (long i = 0; i < ADDITIONS; i++)
            *member += i;
        progress[id].finished = round;
        while (progress[!id].finished < round && !harness.stop) {
        }
    }
    return (uint64_t)round;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    harness_run(work, 0, 2);
    return 0;
}
