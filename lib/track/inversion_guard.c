#include "track/inversion_guard.h"

#include <sched.h>
#include <semaphore.h>
#include <stdbool.h>

#include "base/clock.h"

/* A stall is found within twice this, long before the rings are full. */
#define STALL_NS (30 * NS_PER_MS)

struct inversion_guard {
    GThread *thread;
    sem_t has_work;
    _Atomic bool is_asleep, is_ending;
    _Atomic pid_t watched[INVERSION_GUARD_SLOTS];
    pid_t lifted[INVERSION_GUARD_SLOTS];
};

/* 0 while the main loop polls. */
static _Atomic int64_t busy_since_ns;

gint inversion_guard_poll(GPollFD *fds, guint count, gint timeout_ms) {
    busy_since_ns = 0;
    gint ready = g_poll(fds, count, timeout_ms);
    busy_since_ns = clock_now_ns();
    return ready;
}

static void set_policy(pid_t tid, int policy) {
    sched_setscheduler(tid, policy, &(struct sched_param){0});
}

/* Returns whether any thread is watched. */
static bool check(struct inversion_guard *guard) {
    int64_t since_ns = busy_since_ns;
    bool is_stalled = since_ns && clock_now_ns() - since_ns > STALL_NS, has_work = false;
    for (unsigned slot = 0; slot < INVERSION_GUARD_SLOTS; slot++) {
        pid_t tid = guard->watched[slot];
        has_work |= tid != 0;
        if (tid && is_stalled)
            set_policy(tid, SCHED_OTHER);
        else if (tid && guard->lifted[slot])
            set_policy(tid, SCHED_IDLE);
        guard->lifted[slot] = is_stalled ? tid : 0;
    }
    return has_work;
}

static void *keep_checking(void *context) {
    struct inversion_guard *guard = context;
    while (!guard->is_ending) {
        guard->is_asleep = true;
        if (!check(guard))
            sem_wait(&guard->has_work);
        guard->is_asleep = false;
        int64_t next_ns = clock_now_ns() + STALL_NS;
        if (!guard->is_ending)
            sem_clockwait(&guard->has_work, CLOCK_MONOTONIC,
                          &(struct timespec){next_ns / NS_PER_S, next_ns % NS_PER_S});
    }
    return NULL;
}

void inversion_guard_watch(struct inversion_guard *guard, unsigned slot, pid_t tid) {
    guard->watched[slot] = tid;
    if (tid && guard->is_asleep)
        sem_post(&guard->has_work);
}

struct inversion_guard *inversion_guard_new(void) {
    struct inversion_guard *guard = g_new0(struct inversion_guard, 1);
    sem_init(&guard->has_work, 0, 0);
    guard->thread = g_thread_new("guard", keep_checking, guard);
    return guard;
}

void inversion_guard_free(struct inversion_guard *guard) {
    if (!guard)
        return;
    guard->is_ending = true;
    sem_post(&guard->has_work);
    g_thread_join(guard->thread);
    sem_destroy(&guard->has_work);
    g_free(guard);
}
