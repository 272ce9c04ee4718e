/* Time on known lines, which the tests find by their comments. A second thread does the light work. */
#include <pthread.h>

#include "spin.h"

static char buffer[1 << 16];

static inline __attribute__((always_inline)) void inner(void) {
    mix(1, 300000); /* line: inner */
}

static inline __attribute__((always_inline)) void middle(void) {
    inner(); /* line: middle */
}

OPAQUE static void heavy(void) {
    FOR_CPU_SECONDS(0.3) {
        middle(); /* line: heavy */
    }
}

OPAQUE static void shared(double seconds) {
    SPIN(seconds); /* line: shared */
}

OPAQUE static void scan(void) {
    FOR_CPU_SECONDS(0.15) {
        for (int i = 0; i < 200; i++) {
            char *start = buffer;
            KEEP(start);
            start = memchr(start, 1, sizeof buffer); /* line: scan */
            KEEP(start);
        }
    }
}

OPAQUE static void *light(void *unused) {
    pthread_setname_np(pthread_self(), "helper");
    shared(0.05);
    KEEP_FRAME();
    return unused;
}

int main(void) {
    pthread_t thread;
    heavy();
    shared(0.15);
    scan();
    pthread_create(&thread, NULL, light, NULL);
    return pthread_join(thread, NULL);
}
