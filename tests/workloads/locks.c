/* Two threads take two global mutexes in turn. One is held forty times as long as the other. */
#include <pthread.h>

#include "harness.h"

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER, cache_lock = PTHREAD_MUTEX_INITIALIZER;

static void hold(pthread_mutex_t *mutex, double seconds) {
    pthread_mutex_lock(mutex);
    for (double end = clock_seconds(CLOCK_MONOTONIC) + seconds; clock_seconds(CLOCK_MONOTONIC) < end;)
        continue;
    pthread_mutex_unlock(mutex);
}

static OPAQUE uint64_t take(pthread_mutex_t *mutex) {
    uint64_t failed = (uint64_t)pthread_mutex_lock(mutex);
    return failed + (uint64_t)pthread_mutex_unlock(mutex);
}

static uint64_t work(long id) {
    uint64_t done = 0;
    pthread_setname_np(pthread_self(), id ? "wanter" : "holder");
    for (; !harness.stop; done++) {
        if (id == 0) {
            hold(&ledger_lock, 0.004);
            hold(&cache_lock, 0.0001);
        } else {
            done += take(&ledger_lock) + take(&cache_lock);
        }
        harness_sleep(0.0001);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    harness_run(work, 0, 2);
    return 0;
}
