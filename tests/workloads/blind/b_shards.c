/* Truth: nothing contends. Each thread locks and updates the shards of its own heap cache. */
#include <pthread.h>
#include <stdlib.h>

#include "../harness.h"

enum {
    SHARDS = 4,
    KEYS = 16
};

struct ISOLATED shard {
    pthread_mutex_t mutex;
    uint64_t keys[KEYS], hits;
};

static uint64_t work(long id) {
    struct shard *shards = aligned_alloc(256, SHARDS * sizeof *shards);
    harness_require(shards, "allocate");
    for (int i = 0; i < SHARDS; i++)
        shards[i] = (struct shard){.mutex = PTHREAD_MUTEX_INITIALIZER};
    uint64_t done = 0, random = (uint64_t)id + 1;
    for (; !harness.stop; done++) {
        random = mix(random, 3);
        uint64_t key = random % 200;
        struct shard *shard = &shards[key % SHARDS];
        pthread_mutex_lock(&shard->mutex);
        shard->hits += shard->keys[key / SHARDS % KEYS] == key;
        shard->keys[key / SHARDS % KEYS] = key;
        pthread_mutex_unlock(&shard->mutex);
    }
    free(shards);
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);

    harness_run(work, 0, 2);
    return 0;
}
