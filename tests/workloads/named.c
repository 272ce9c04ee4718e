/* Truth: one busy thread, whose name is the value of THREAD_NAME, cut to 15 bytes wherever that falls. */
#include <stdlib.h>
#include <sys/prctl.h>

#include "harness.h"

static uint64_t work(long id) {
    harness_require(prctl(PR_SET_NAME, getenv("THREAD_NAME") ?: "named") == 0, "name the thread");
    uint64_t done = 0, state = id + 1;
    for (; !harness.stop; done++)
        state = mix(state, 100);
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    harness_run(work, 0, 1);
    return 0;
}
