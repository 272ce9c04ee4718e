/* Truth: no sharing. Each thread follows a cycle through its own table, by a load that overwrites its own index. */
#include "harness.h"

enum {
    ENTRIES = 1 << 20
};

static uint32_t successors[2][ENTRIES];

static uint64_t work(long id) {
    uint32_t *table = successors[id], at = 0;
    for (uint32_t i = 0; i < ENTRIES; i++)
        table[i] = (i * 69069 + 12345) % ENTRIES;
    uint64_t done = 0;
    for (; !harness.stop; done++) {
        at = table[at];
        KEEP(at);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    harness_run(work, 0, 2);
    return 0;
}
