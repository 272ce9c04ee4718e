/* Truth: no sharing. Two forked processes use the same virtual line, each on its private page. */
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

static long counter[8] ISOLATED;

static uint64_t work(long id) {
    uint64_t done = 0;
    for (; !harness.stop; done++)
        __atomic_fetch_add(&counter[id], 1, __ATOMIC_RELAXED);
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    pid_t child = fork();
    harness_require(child >= 0, "fork");
    harness_run(work, child == 0, 1);
    wait(NULL);
    return 0;
}
