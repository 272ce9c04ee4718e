#include "track/inversion_guard.h"

#include <sched.h>
#include <semaphore.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"

/* A stall is found within twice this, long before the rings are full. */
#define STALL_NS (30 * NS_PER_MS)

struct slot {
    _Atomic pid_t tid;
    _Atomic enum thread_priority priority;
    bool is_boosted;
};

struct inversion_guard {
    GThread *thread;
    sem_t has_work;
    _Atomic bool is_asleep, is_ending;
    pid_t main_tid;
    struct slot slots[INVERSION_GUARD_SLOTS];
};

/* 0 while the main loop polls. */
static _Atomic int64_t busy_since_ns;

gint inversion_guard_poll(GPollFD *fds, guint count, gint timeout_ms) {
    busy_since_ns = 0;
    gint ready = g_poll(fds, count, timeout_ms);
    busy_since_ns = clock_now_ns();
    return ready;
}

static void apply(const struct inversion_guard *guard, pid_t tid, enum thread_priority priority) {
    bool is_main = priority == PRIORITY_MAIN_LOOP;
    int policy = is_main ? sched_getscheduler(guard->main_tid) : priority == PRIORITY_IDLE ? SCHED_IDLE : SCHED_OTHER;
    setpriority(PRIO_PROCESS, (id_t)tid, is_main ? getpriority(PRIO_PROCESS, (id_t)guard->main_tid) : 0);
    sched_setscheduler(tid, policy, &(struct sched_param){sched_get_priority_min(policy)});
}

/* The thread may change its own priority meanwhile. */
static void restore(const struct inversion_guard *guard, const struct slot *slot) {
    enum thread_priority priority;
    do {
        priority = slot->priority;
        apply(guard, slot->tid, priority);
    } while (priority != slot->priority);
}

/* Returns whether any thread is watched. */
static bool check(struct inversion_guard *guard) {
    int64_t since_ns = busy_since_ns;
    bool is_stalled = since_ns && clock_now_ns() - since_ns > STALL_NS, has_work = false;
    for (struct slot *slot = guard->slots; slot < guard->slots + INVERSION_GUARD_SLOTS; slot++) {
        bool is_watched = slot->tid && slot->priority != PRIORITY_MAIN_LOOP;
        has_work |= is_watched;
        if (is_watched && is_stalled)
            apply(guard, slot->tid, PRIORITY_MAIN_LOOP);
        else if (slot->is_boosted)
            restore(guard, slot);
        slot->is_boosted = is_watched && is_stalled;
    }
    return has_work;
}

static void *run_guard(void *context) {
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

void inversion_guard_set(struct inversion_guard *guard, unsigned slot, pid_t tid, enum thread_priority priority) {
    /* A thread is raised before it stops being watched, and again after, in case the guard was just restoring it. */
    if (priority == PRIORITY_MAIN_LOOP)
        apply(guard, tid, priority);
    guard->slots[slot].priority = priority;
    guard->slots[slot].tid = tid;
    if (priority != PRIORITY_MAIN_LOOP && guard->is_asleep)
        sem_post(&guard->has_work);
    apply(guard, tid, priority);
}

struct inversion_guard *inversion_guard_new(void) {
    struct inversion_guard *guard = g_new0(struct inversion_guard, 1);
    guard->main_tid = gettid();
    sem_init(&guard->has_work, 0, 0);
    guard->thread = g_thread_new("guard", run_guard, guard);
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
