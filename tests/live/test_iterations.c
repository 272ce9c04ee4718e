/* Warm-up, delay and --iteration, and what a run keeps of its host. */
#include <sys/utsname.h>

#include "common/fixture.h"

LIVE_SUITE(iterations);

#define MS INT64_C(1000000)

Test(iterations, warm_up_is_run_and_left_out) {
    const char *script = "echo once; if [ -e \"$0\" ]; then exec \"$2\" 0.1; fi; : >\"$0\"; exec \"$1\" 0.1";
    struct child *run = succeed(RINGSIDE("run", "--warmup", "1", "--repeat", "2", "--", "sh", "-c", script,
                                         path_join(scratch, "warm"), path_workload("mangled"), path_workload("split")));
    cr_expect_eq(json_int(json_item(ROWS("runs"), 0), "iterations"), 2, "%s", run->err);
    json_object *rows = ROWS("top", "--run", "last", "--by", "module");
    cr_expect(json_find(rows, "module", "split") && !json_find(rows, "module", "mangled"));
    cr_expect_eq(count_where(ROWS("sched", "--run", "last"), "comm", "split"), 2);
    cr_expect_eq(count_where(ROWS("sched", "--run", "last", "--iteration", "2"), "comm", "split"), 1);
    cr_expect_str_eq(
        json_text(row_where(ROWS("stat", "--run", "last", "--iteration", "2"), "event", "page-faults"), "estimated"),
        "false");
    expect_refusal(RINGSIDE("top", "--run", "last", "--iteration", "3"), 1, "it has 2");
    expect_refusal(RINGSIDE("top", "--run", "last", "--iteration", "0"), 2, "--iteration");
    expect_refusal(RINGSIDE("top", "--iteration", "1"), 2, "--run");
}

Test(iterations, failed_warm_up_ends_the_run) {
    cr_expect_eq(RINGSIDE("run", "--warmup", "2", "--", "sh", "-c", "exit 4")->status, 4);
    json_object *row = json_item(ROWS("runs"), 0);
    cr_expect_eq(json_int(row, "iterations"), 0);
    cr_expect_eq(json_int(row, "exit_code"), 4);
}

Test(iterations, delay_is_left_out_of_each_and_is_no_gap) {
    succeed(RINGSIDE("run", "--delay", "100ms", "--repeat", "3", "--", path_workload("split"), "0.2"));
    int64_t wall_ns = 0;
    FOR_EACH_ROW(wall, json_member(json_item(ROWS("runs"), 0), "wall_ns")) {
        wall_ns += json_object_get_int64(wall);
    }
    json_object *sched = QUERY("sched", "--run", "last"), *rows = json_member(sched, "rows");
    cr_expect_eq(json_int(json_member(sched, "window"), "selected_ns"), wall_ns);
    cr_expect_geq(json_int(json_member(sched, "window"), "duration_ns"), wall_ns + 200 * MS);
    cr_expect_eq(json_length(gaps_of(sched)), 0);
    int64_t running_ns = json_sum(rows, "running_ns");
    cr_expect_leq(running_ns, wall_ns);
    expect_near("the thread's time", running_ns + json_sum(rows, "waiting_ns") + json_sum(rows, "blocked_ns"), wall_ns,
                0.25, 0);
    expect_near("sampled time", json_sum(ROWS("top", "--run", "last"), "self_ns"), running_ns, 0.25, 10 * MS);
    json_object *counters = ROWS("stat", "--run", "last");
    cr_expect_eq(json_int(row_where(counters, "event", "task-clock"), "value"), running_ns);
    cr_expect_null(json_find(counters, "event", "user-time"));
}

/* Over a second, so that the ranges lie in several blocks. */
Test(iterations, gaps_are_only_what_is_missing_of_the_selected_time) {
    succeed(RINGSIDE("run", "--delay", "100ms", "--repeat", "7", "--", "sleep", "0.2"));
    cr_expect_eq(json_length(gaps_of(QUERY("stat", "--run", "last"))), 0);
    succeed(own(child_run(ARGS("sh", "-c", "rm \"$0\"/cpu[0-9]*/sched*", store))));
    json_object *stat = QUERY("stat", "--run", "last");
    cr_expect_eq(json_length(gaps_of(stat)), 7);
    expect_near("the gaps", json_sum(gaps_of(stat), "duration_ns"),
                json_int(json_member(stat, "window"), "selected_ns"), 0.01, 0);
}

Test(iterations, delay_beyond_the_end_leaves_nothing_and_says_so) {
    struct child *run = succeed(RINGSIDE("run", "--delay", "1h", "--", "true"));
    cr_expect_not_null(strstr(run->err, "within --delay"), "%s", run->err);
    cr_expect_eq(json_length(ROWS("top", "--run", "last")), 0);
}

Test(iterations, run_keeps_the_state_of_its_host) {
    succeed(RINGSIDE("run", "--", "true"));
    struct utsname names;
    uname(&names);
    cr_expect_str_eq(json_text(json_member(json_item(ROWS("runs"), 0), "host"), "kernel"), names.release);
    row_where(ROWS("status"), "check", "isolated cores");
}
