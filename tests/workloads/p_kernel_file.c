/* Truth: true sharing in the kernel. Both threads make calls on one open file, and so count its references. */
#include <fcntl.h>

#include "harness.h"

static int fds[2];

static uint64_t work(long id) {
    uint64_t done = 0;
    for (; !harness.stop; done++)
        fcntl(fds[harness.padded ? id : 0], F_GETFL);
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    for (int i = 0; i < 2; i++)
        harness_require((fds[i] = open("/dev/null", O_RDONLY)) >= 0, "open a file");
    harness_run(work, 0, 2);
    return 0;
}
