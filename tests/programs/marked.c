/* Truth: 4 threads each do 50000 operations and measure sizes 1 to 1000 in phase "work", between phases that spin in
 * functions of their names. With "flood", it changes phase 10000 times. Also valid as C++. */
#include <pthread.h>
#include <ringside.h>
#include <time.h>

static volatile unsigned long sink;

#define SPINNER(name)                                      \
    static __attribute__((noinline)) void name(void) {     \
        const clock_t end = clock() + CLOCKS_PER_SEC / 25; \
        while (clock() < end)                              \
            for (int i = 0; i < 100000; i++)               \
                sink = sink + __LINE__;                    \
    }

SPINNER(in_setup)
SPINNER(in_check)

static void *work(void *unused) {
    for (int i = 0; i < 50000; i++) {
        ringside_ops(1);
        ringside_value("size", i % 1000 + 1);
    }
    return unused;
}

int main(int argc, char **argv) {
    pthread_t threads[4];
    for (int i = 0; argc > 1 && i < 10000; i++)
        ringside_phase(i % 2 ? "odd" : "even");
    for (int round = 0; round < 2; round++) {
        ringside_phase("setup");
        in_setup();
        ringside_phase("check");
        in_check();
    }
    ringside_value("size", 5000);
    ringside_phase("work");
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, work, argv);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
