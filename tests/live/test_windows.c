/* "ringside start" and "ringside stop", and the summary that outlives the rings. */
#include <sys/stat.h>

#include "common/fixture.h"

LIVE_SUITE(windows);

Test(windows, window_holds_all_tasks_and_its_marks) {
    start_daemon(ARGS("--mode", "runs"));
    succeed(RINGSIDE("start", "load", "--tag", "a=b"));
    expect_refusal(RINGSIDE("start", "load"), 1, "in progress");
    succeed(RINGSIDE("mark", "busy", "--ops", "5", "--run", "load"));
    succeed(RINGSIDE("mark", "size", "--value", "3", "--run", "load"));
    run_workload("split", "0.1");
    succeed(RINGSIDE("stop", "load"));
    json_object *row = row_where(ROWS("runs"), "name", "load"), *stat = QUERY("stat", "--run", "load");
    cr_expect_str_eq(json_text(row, "state"), "finished");
    cr_expect_eq(json_int(row, "iterations"), 1);
    cr_expect_gt(
        json_int(row_where(ROWS("top", "--run", "load", "--phase", "busy"), "function", "burn_seventy"), "samples"),
        30);
    cr_expect_eq(json_int(stat, "ops"), 5);
    cr_expect_eq(json_sum(json_member(stat, "values"), "sum"), 3);
    expect_refusal(RINGSIDE("stop", "load"), 1, "no run 'load'");
}

Test(windows, duration_follows_the_delay_and_ends_it) {
    start_daemon(NULL);
    succeed(RINGSIDE("start", "brief", "--delay", "50ms", "--duration", "100ms"));
    for (gint64 since_us = g_get_monotonic_time(); json_find(ROWS("runs"), "state", "open");)
        cr_assert(keep_waiting(since_us));
    expect_near("the window", json_int(json_member(QUERY("sched", "--run", "brief"), "window"), "duration_ns"),
                100000000, 0, 0);
    succeed(RINGSIDE("stop", "brief"));
}

Test(windows, daemon_is_needed_and_cuts_a_window_short_when_it_stops) {
    expect_refusal(RINGSIDE("start", "load"), 1, "needs ringsided");
    struct child *daemon = start_daemon(NULL);
    succeed(RINGSIDE("start", "load"));
    stop_daemon(daemon);
    cr_expect_str_eq(json_text(json_item(ROWS("runs"), 0), "state"), "cut short");
}

Test(windows, another_user_can_neither_stop_nor_mark_it) {
    need_program("setpriv");
    start_daemon(NULL);
    succeed(RINGSIDE("start", "load"));
    const char *copy = path_join(scratch, "ringside");
    succeed(own(child_run(ARGS("install", "-m755", path_ringside(), copy))));
    cr_assert(chmod(scratch, 0755) == 0 && chmod(store, 0755) == 0 &&
              chmod(path_join(store, "control.sock"), 0666) == 0);
#define AS_NOBODY(...) \
    own(child_run(     \
        ARGS("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", copy, __VA_ARGS__, "--store", store)))
    expect_refusal(AS_NOBODY("stop", "load"), 1, "another user's");
    expect_refusal(AS_NOBODY("mark", "phase", "--run", "load"), 1, "another user's");
    succeed(RINGSIDE("stop", "last"));
}

Test(windows, summary_outlives_the_rings) {
    record("split", "0.1");
    succeed(own(child_run(ARGS("sh", "-c", "rm -r \"$0\"/cpu[0-9]* \"$0\"/objects/*", store))));
    json_object *summary = json_member(json_item(ROWS("runs"), 0), "summary");
    cr_expect_str_eq(json_text(json_item(json_member(summary, "functions"), 0), "function"), "burn_seventy");
    json_object *counters = json_member(json_item(json_member(summary, "iterations"), 0), "counters");
    expect_near("CPU time", json_int(counters, "task-clock"), 100000000, 0.25, 0);
}
