/* A thread at idle priority gets the normal one for as long as the main loop is stalled. */
#include "track/inversion_guard.h"

#include <sched.h>
#include <unistd.h>

#include "fixture.h"

static bool set_policy(int policy) {
    return sched_setscheduler(0, policy, &(struct sched_param){0}) == 0;
}

/* The test's own thread stands for both: it is watched, and is stalled unless it polls. */
Test(inversion_guard, lifts_an_idle_thread_only_during_a_stall, .timeout = 60) {
    struct inversion_guard *guard = inversion_guard_new();
    if (!set_policy(SCHED_IDLE) || !set_policy(SCHED_OTHER)) {
        inversion_guard_free(guard);
        cr_skip_test("needs CAP_SYS_NICE");
    }
    set_policy(SCHED_IDLE);
    inversion_guard_watch(guard, 1, gettid());
    inversion_guard_poll(NULL, 0, 0);
    while (sched_getscheduler(0) != SCHED_OTHER)
        g_usleep(1000);
    while (sched_getscheduler(0) != SCHED_IDLE)
        inversion_guard_poll(NULL, 0, 100);
    inversion_guard_watch(guard, 1, 0);
    inversion_guard_free(guard);
    cr_expect(set_policy(SCHED_OTHER));
}
