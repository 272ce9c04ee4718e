/* The budget for overhead, the sample rate of a long run, and a mount that hangs. */
#include <unistd.h>

#include "base/clock.h"
#include "common/programs.h"

LIVE_SUITE(overhead);

Test(overhead, a_storm_over_the_budget_keeps_exact_totals_and_answers_say_so) {
    start_daemon(ARGS("--max-overhead", "0.01%"));
    struct child *storm = run_workload("storm", "7");
    json_object *result = QUERY("sched", "--by", "process", "--pid", text_of("%d", storm->pid));
    cr_expect_gt(count_where(gaps_of(result), "reason", "over budget"), 0, "%s", shown(result));
    cr_expect(has_note(result, "max-overhead"), "%s", shown(result));
    json_object *rows = json_member(result, "rows");
    /* The kernel's count for the parent lacks the last switches. */
    expect_near("switches", json_sum(rows, "switches"), storm->usage.ru_nvcsw + storm->usage.ru_nivcsw, 0, 5);
    expect_near("running time", json_sum(rows, "running_ns"), cpu_ns_of(storm), 0.1, 0);
    json_object *counts = ROWS("stat", "--pid", text_of("%d", storm->pid));
    expect_int(json_int(row_where(counts, "event", "context-switches"), "value"), json_sum(rows, "switches"));
    expect_near("task-clock", json_int(row_where(counts, "event", "task-clock"), "value"), cpu_ns_of(storm), 0.1, 0);
    cr_expect_geq(json_int(row_where(ROWS("stat"), "event", "task-clock"), "value"),
                  json_sum(rows, "running_ns") * 99 / 100);
}

Test(overhead, a_run_has_every_event_whatever_the_budget) {
    start_daemon(ARGS("--max-overhead", "0.01%"));
    own(child_start(ARGS(path_workload("storm"), "30"), NULL));
    for (gint64 since_us = g_get_monotonic_time();
         !strstr(json_text(row_where(ROWS("status"), "check", "overhead"), "detail"), "only totals");)
        cr_assert(keep_waiting(since_us), "the budget was never exceeded");
    struct thread_truth truth = thread_truth(record("sleeper", "4"), "sleeper");
    cr_expect_eq(count_where(gaps_of(QUERY("sched", "--run", "last")), "reason", "over budget"), 0);
    json_object *events = ROWS("events", "--run", "last", "--type", "switch", "--tid", text_of("%d", (int)truth.tid));
    expect_near("sleeps", (int64_t)count_where(events, "voluntary", "true"), truth.voluntary, 0.01, 5);
}

/* Where the rate falls, the later samples must weigh more. */
Test(overhead, a_long_run_has_the_true_time_and_shares) {
    struct child *run = record("split", "9");
    json_object *rows = ROWS("top", "--run", "last", "--limit", "0");
    int64_t ns = json_sum(rows, "self_ns");
    expect_near("sampled time", ns, json_sum(ROWS("sched", "--run", "last"), "running_ns"), 0.02, 0);
    expect_near(run->err, json_int(row_where(rows, "function", "burn_seventy"), "self_ns"), ns * 7 / 10, 0.05, 0);
}

/* The rings hold less than a second, so a daemon that waited would lose samples. */
static void expect_recording_beside_a_mount(const char *hang_after_ms) {
    need_namespaces("--mount");
    if (access("/dev/fuse", R_OK | W_OK) < 0)
        cr_skip_test("needs /dev/fuse");
    compile("gcc -D_GNU_SOURCE", "hanging_mount.c", "hanging_mount");
    compile("gcc", "hot.c", "hot");
    start_daemon(ARGS("--freq", "999"));
    struct child *mount = shell(text_of("mkdir folder; ./hanging_mount folder %s ./hot 4", hang_after_ms));
    cr_expect(printed_number(mount, "ignored") > 0 || !g_str_equal(hang_after_ms, "0"), "the daemon never asked");
    json_object *result = QUERY("top", "--comm", "mounted", "--limit", "0");
    cr_expect_eq(json_sum(gaps_of(result), "lost_events"), 0, "%s", shown(gaps_of(result)));
    expect_near("sampled time", json_sum(json_member(result, "rows"), "self_ns"),
                json_sum(ROWS("sched", "--comm", "mounted"), "running_ns"), 0.05, 0);
}

Test(overhead, recording_goes_on_beside_a_hung_mount) {
    expect_recording_beside_a_mount("0");
}

Test(overhead, recording_goes_on_when_a_mount_hangs_under_an_open_binary) {
    expect_recording_beside_a_mount("300");
}
