/* Truth: false sharing. Two pool workers update `hits` in adjacent heap tasks, and swap tasks every 4 ms. */
#include <pthread.h>
#include <stdlib.h>

#include "../harness.h"

struct task {
    uint64_t seed, trials, hits;
};

static ISOLATED struct task *tasks[2];
static ISOLATED pthread_barrier_t turn_end;
static ISOLATED bool finished;

static OPAQUE void task_step(struct task *task) {
    uint64_t random = mix(task->seed + task->trials * 0x9e3779b97f4a7c15, 4);
    uint64_t x = random & 0xffff, y = random >> 48;
    task->trials++;
    __atomic_fetch_add(&task->hits, x * x + y * y <= UINT32_MAX, __ATOMIC_RELAXED);
}

static uint64_t work(long id) {
    uint64_t done = 0;
    for (long turn = id; !finished; turn++) {
        double deadline = clock_seconds(CLOCK_MONOTONIC) + 0.004;
        while (clock_seconds(CLOCK_MONOTONIC) < deadline)
            for (int i = 0; i < 1000; i++, done++)
                task_step(tasks[turn % 2]);
        if (pthread_barrier_wait(&turn_end) != 0)
            finished = harness.stop;
        pthread_barrier_wait(&turn_end);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    size_t stride = harness.padded ? 256 : sizeof(struct task);
    char *memory = aligned_alloc(256, 512);
    harness_require(memory, "allocate");
    for (size_t i = 0; i < 2; i++) {
        tasks[i] = (struct task *)(memory + i * stride);
        *tasks[i] = (struct task){.seed = i + 1};
    }
    pthread_barrier_init(&turn_end, NULL, 2);
    harness_run(work, 0, 2);
    return 0;
}
