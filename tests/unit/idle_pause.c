#include <criterion/criterion.h>
#include <glib.h>

#include "daemon/sources/idle_pause.h"

#define STEP_NS (100 * NS_PER_MS)

struct host {
    struct idle_pause idle_pause;
    int64_t now_ns, busy_ns;
};

/* Returns for how long the CPU was paused, if it is busy for `busy_ns` of each step. */
static int64_t pass(struct host *host, int64_t ns, int64_t busy_ns, bool needed) {
    int64_t paused_ns = 0;
    for (; ns > 0; ns -= STEP_NS)
        paused_ns += idle_pause_decide(&host->idle_pause, host->now_ns += STEP_NS, host->busy_ns += busy_ns, needed)
                         ? STEP_NS
                         : 0;
    return paused_ns;
}

Test(idle_pause, idle_core_pauses_after_the_quiet_time_and_housekeeping_does_not_wake_it) {
    struct host host = {idle_pause_new(256), 1000 * NS_PER_S};
    cr_expect_eq(pass(&host, IDLE_PAUSE_QUIET_NS, 0, false), 0);
    cr_expect_eq(pass(&host, 3600 * NS_PER_S, 20 * NS_PER_US, false), 3600 * NS_PER_S);
}

Test(idle_pause, core_with_a_little_steady_work_never_pauses) {
    cr_expect_eq(pass(&(struct host){idle_pause_new(2)}, 3600 * NS_PER_S, STEP_NS / 80, false), 0);
    cr_expect_eq(pass(&(struct host){idle_pause_new(8)}, 3600 * NS_PER_S, STEP_NS / 200, false), 0);
}

Test(idle_pause, work_that_is_spread_thinly_over_a_large_host_is_sampled) {
    cr_expect_gt(pass(&(struct host){idle_pause_new(2)}, 60 * NS_PER_S, STEP_NS / 400, false), 0);
    cr_expect_eq(pass(&(struct host){idle_pause_new(256)}, 60 * NS_PER_S, STEP_NS / 400, false), 0);
}

Test(idle_pause, work_wakes_it_at_once_however_long_it_has_paused) {
    struct host host = {idle_pause_new(2)};
    pass(&host, 3600 * NS_PER_S, 0, false);
    cr_expect_eq(pass(&host, STEP_NS, host.idle_pause.busy_max_ns + 1, false), 0);
    cr_expect_eq(pass(&host, IDLE_PAUSE_QUIET_NS, 0, false), STEP_NS);
}

Test(idle_pause, needed_core_stays_awake_and_for_the_quiet_time_after) {
    struct host host = {idle_pause_new(2)};
    cr_assert_gt(pass(&host, 2 * IDLE_PAUSE_QUIET_NS, 0, false), 0);
    cr_expect_eq(pass(&host, 60 * NS_PER_S, 0, true), 0);
    cr_expect_eq(pass(&host, IDLE_PAUSE_QUIET_NS, 0, false), STEP_NS);
}

Test(idle_pause, missed_samples_add_up_to_the_missed_time) {
    g_autoptr(GRand) random = g_rand_new_with_seed(9);
    struct idle_pause idle_pause = {0};
    int64_t total_ns = 0;
    for (uint64_t samples = 0; total_ns < 10 * NS_PER_S;) {
        int64_t ns = g_rand_int_range(random, 0, 1 << g_rand_int_range(random, 1, 27));
        samples += idle_pause_miss(&idle_pause, ns, 100);
        cr_assert_eq(samples, (total_ns += ns) / (10 * NS_PER_MS));
    }
}
