/* Truth: false sharing between two processes that map one memfd at different addresses. */
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

static long *counter;

static uint64_t work(long id) {
    long *mine = &counter[id * (harness.padded ? 32 : 1)];
    uint64_t done = 0, state = 1;
    for (; !harness.stop; done++) {
        state = mix(state, 3);
        __atomic_fetch_add(mine, 1, __ATOMIC_RELAXED);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    int fd = memfd_create("counters", 0);
    harness_require(fd >= 0 && ftruncate(fd, 4096) == 0, "create the shared file");
    pid_t child = fork();
    harness_require(child >= 0, "fork");
    long id = child == 0;
    void *address = id ? (void *)0x200040000000 : (void *)0x200000000000;
    counter = mmap(address, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    harness_require(counter != MAP_FAILED, "map the shared file");
    harness_run(work, id, 1);
    wait(NULL);
    return 0;
}
