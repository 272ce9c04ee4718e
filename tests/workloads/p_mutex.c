/* Truth: false sharing. Each thread locks only its own mutex, but the two share a line. */
#include <pthread.h>

#include "harness.h"

static pthread_mutex_t locks[16] ISOLATED;

static uint64_t work(long id) {
    pthread_mutex_t *mine = &locks[id * (harness.padded ? 8 : 1)];
    uint64_t done = 0, state = 1;
    for (; !harness.stop; done++) {
        pthread_mutex_lock(mine);
        state = mix(state, 3);
        pthread_mutex_unlock(mine);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    harness_run(work, 0, 2);
    return 0;
}
