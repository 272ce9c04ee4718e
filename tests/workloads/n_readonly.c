/* Truth: no sharing. Both threads read one small table that nobody writes. */
#include "harness.h"

static volatile long table[16] ISOLATED;

static uint64_t work(long id) {
    uint64_t done = 0, index = id, sum = 0;
    for (; !harness.stop; done++) {
        sum += table[index];
        KEEP(sum);
        index = (sum + done) & 15;
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    for (long i = 0; i < 16; i++)
        table[i] = i * 7;
    harness_run(work, 0, 2);
    return 0;
}
