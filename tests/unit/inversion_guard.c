/* A thread of low priority gets the main loop's for as long as that is stalled. */
#include "track/inversion_guard.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "fixture.h"

enum {
    MAIN_NICE = -7
};

static void *wait_for_end(void *context) {
    GAsyncQueue **queues = context;
    g_async_queue_push(queues[0], GINT_TO_POINTER(gettid()));
    return g_async_queue_pop(queues[1]);
}

static bool has_priority(pid_t tid, int policy, int nice) {
    return sched_getscheduler(tid) == policy && getpriority(PRIO_PROCESS, (id_t)tid) == nice;
}

/* The test's own thread stands for the main loop, which is stalled unless it polls. */
Test(inversion_guard, lifts_a_thread_only_during_a_stall, .timeout = 60) {
    if (setpriority(PRIO_PROCESS, 0, MAIN_NICE) < 0)
        cr_skip_test("needs CAP_SYS_NICE");
    struct inversion_guard *guard = inversion_guard_new();
    g_autoptr(GAsyncQueue) started = g_async_queue_new();
    g_autoptr(GAsyncQueue) ending = g_async_queue_new();
    GAsyncQueue *queues[] = {started, ending};
    GThread *thread = g_thread_new("worker", wait_for_end, queues);
    pid_t tid = GPOINTER_TO_INT(g_async_queue_pop(started));
    for (enum thread_priority priority = PRIORITY_NORMAL; priority <= PRIORITY_IDLE; priority++) {
        inversion_guard_set(guard, 1, tid, priority);
        inversion_guard_poll(NULL, 0, 0);
        while (!has_priority(tid, SCHED_OTHER, MAIN_NICE))
            g_usleep(1000);
        while (!has_priority(tid, priority == PRIORITY_IDLE ? SCHED_IDLE : SCHED_OTHER, 0))
            inversion_guard_poll(NULL, 0, 100);
    }
    inversion_guard_set(guard, 1, tid, PRIORITY_MAIN_LOOP);
    inversion_guard_free(guard);
    cr_expect(has_priority(tid, SCHED_OTHER, MAIN_NICE));
    g_async_queue_push(ending, thread);
    g_thread_join(thread);
}
