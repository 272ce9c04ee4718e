/* Truth: in each of 200 rounds the main thread computes for 3 ms, and then in phase "wait" sleeps once in rare_wait and
 * nine times in do_wait_often, equally long each. Thread "parked" is blocked on `gate` all along. */
#include <poll.h>
#include <pthread.h>
#include <ringside.h>
#include <time.h>

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static volatile int sink;

#define SLEEPER(name)                                                         \
    static __attribute__((noinline)) void name(void) {                        \
        sink = ppoll(NULL, 0, &(struct timespec){0, 50000}, NULL) + __LINE__; \
    }

SLEEPER(rare_wait)
SLEEPER(do_wait_often)

static void *park(void *unused) {
    pthread_setname_np(pthread_self(), "parked");
    sink = pthread_mutex_lock(&gate); /* line: park */
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_mutex_lock(&gate);
    pthread_create(&thread, NULL, park, NULL);
    poll(NULL, 0, 100);
    for (int round = 0; round < 200; round++) {
        ringside_phase("compute");
        for (clock_t end = clock() + 3 * CLOCKS_PER_SEC / 1000; clock() < end;)
            continue;
        ringside_phase("wait");
        rare_wait();
        for (int i = 0; i < 9; i++)
            do_wait_often();
    }
    ringside_phase(NULL);
    pthread_mutex_unlock(&gate);
    return pthread_join(thread, NULL);
}
