/* A run keeps what it measured, and says what it lost, when its daemon, its recorder or its store meets trouble. */
#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "common/programs.h"
#include "common/stress.h"

LIVE_SUITE(mishaps);

/* Starts a run whose third iteration says "waiting", and ends only when the test makes the file "done". */
static struct child *start_held_run(void) {
    const char *script = "\"$1\" mark load --ops 7; echo >>\"$0/count\"; [ $(wc -l <\"$0/count\") = 3 ] || exit 0; "
                         "echo pid $$; echo waiting >&2; until [ -e \"$0/done\" ]; do sleep 0.01; done";
    struct child *run =
        own(ringside_start(store, ARGS("run", "--repeat", "4", "--", "sh", "-c", script, scratch, path_ringside())));
    cr_assert(child_await_message(run, "waiting"));
    return run;
}

static void expect_iterations(int64_t count, const char *state) {
    json_object *row = json_item(ROWS("runs", "--run", "1"), 0);
    cr_expect_str_eq(json_text(row, "state"), state);
    expect_int(json_int(row, "iterations"), count);
    expect_int(json_sum(json_member(json_member(row, "summary"), "phases"), "ops"), 7 * count);
}

Test(mishaps, iterations_and_marks_outlive_a_killed_daemon) {
    struct child *daemon = start_daemon(NULL), *run = start_held_run();
    child_stop(daemon, SIGKILL);
    write_file("done", "");
    cr_expect_eq(child_wait(run), 125);
    expect_iterations(2, "open");
    assert_undamaged("with appended iterations");
    start_daemon(NULL);
    expect_iterations(2, "cut short");
}

Test(mishaps, marks_of_a_window_outlive_a_killed_daemon) {
    struct child *daemon = start_daemon(NULL);
    succeed(RINGSIDE("start", "window"));
    succeed(RINGSIDE("mark", "load", "--ops", "7", "--run", "window"));
    for (gint64 since_us = g_get_monotonic_time(); !json_int(json_item(ROWS("runs"), 0), "iterations");)
        cr_assert(keep_waiting(since_us));
    child_stop(daemon, SIGKILL);
    expect_iterations(1, "open");
}

Test(mishaps, iterations_are_kept_when_the_disk_fails_and_the_rest_when_it_works_again) {
    start_daemon_on_bad_disk(NULL);
    struct child *run = start_held_run();
    order_disk("fail *");
    write_file("done", "");
    cr_expect_eq(child_wait(run), 125);
    expect_iterations(2, "open");
    order_disk(NULL);
    QUERY("status");
    expect_iterations(4, "finished");
}

Test(mishaps, a_stopped_recorder_adds_nothing_to_the_wall_time) {
    start_daemon(NULL);
    struct child *run = start_held_run();
    child_signal(run, SIGSTOP);
    write_file("done", "");
    run_workload("split", "0.3");
    child_signal(run, SIGCONT);
    const char *pid = text_of("%" PRId64, printed_number(succeed(run), "pid"));
    json_object *iteration = QUERY("events", "--run", "1", "--iteration", "3", "--pid", pid, "--type", "switch");
    json_object *last = row_where(json_member(iteration, "rows"), "state", "dead");
    cr_expect_leq(json_int(json_member(iteration, "window"), "duration_ns") - json_int(last, "time_ns"), NS_PER_MS);
}

Test(mishaps, a_reload_waits_for_the_run) {
    struct child *daemon = start_daemon(ARGS("--config", write_file("conf", "run-freq = 500\n")));
    struct child *run = start_held_run();
    write_file("conf", "run-freq = 200\n");
    child_signal(daemon, SIGHUP);
    cr_assert(child_await_message(daemon, "when the runs in progress have ended"));
    write_file("done", "");
    succeed(run);
    cr_expect_eq(count_where(gaps_of(QUERY("waits", "--run", "1")), "reason", "not recorded"), 0);
    succeed(RINGSIDE("run", "--", "true"));
    expect_int(json_int(json_item(ROWS("runs"), 0), "freq_hz"), 200);
}

static void expect_new_store_after(const char *deletion) {
    struct child *daemon = start_daemon(ARGS("--max-size", "100M"));
    child_signal(daemon, SIGSTOP);
    shell(deletion);
    child_signal(daemon, SIGCONT);
    cr_assert(child_await_message(daemon, "was deleted or moved"));
    for (gint64 since_us = g_get_monotonic_time(); !g_file_test(path_join(store, "control.sock"), G_FILE_TEST_EXISTS);)
        cr_assert(keep_waiting(since_us));
    struct child *split = run_workload("split", "0.2");
    cr_expect_str_eq(json_text(json_item(ROWS("top", "--pid", text_of("%d", split->pid)), 0), "function"),
                     "burn_seventy");
    stop_daemon(daemon);
}

Test(mishaps, a_deleted_store_is_made_anew) {
    expect_new_store_after("rm -r store");
}

Test(mishaps, an_emptied_store_is_made_anew) {
    expect_new_store_after("rm -r store/*");
}

Test(mishaps, a_deleted_shard_is_made_anew) {
    struct child *daemon = start_daemon(NULL);
    run_workload("split", "0.05");
    QUERY("top");
    child_signal(daemon, SIGSTOP);
    shell(text_of("rm -r store/%s", shard_name(0)));
    child_signal(daemon, SIGCONT);
    QUERY("top");
    struct child *split = run_workload("split", "0.2");
    cr_expect_gt(json_sum(ROWS("top", "--pid", text_of("%d", split->pid)), "samples"), 5);
}

static int64_t cpu_ticks_of(const struct child *process) {
    g_autofree char *stat = file_read_text("/proc/%d/task/%d/stat", process->pid, process->pid);
    g_auto(GStrv) fields = g_strsplit(strrchr(stat, ')') + 2, " ", -1);
    return g_ascii_strtoll(fields[11], NULL, 10) + g_ascii_strtoll(fields[12], NULL, 10);
}

Test(mishaps, a_daemon_without_descriptors_waits_and_then_serves) {
    struct child *daemon = start_daemon(ARGS("--mode", "runs"));
    /* Its first 8 descriptors stay open, and poll fails under a limit that is lower than the number that it is given.
     */
    struct rlimit limit;
    cr_assert(prlimit(daemon->pid, RLIMIT_NOFILE, NULL, &limit) == 0 &&
              prlimit(daemon->pid, RLIMIT_NOFILE, &(struct rlimit){8, limit.rlim_max}, NULL) == 0);
    struct child *status = own(ringside_start(store, ARGS("status", "--json")));
    cr_assert(child_await_message(daemon, "cannot accept a connection"));
    int64_t ticks = cpu_ticks_of(daemon);
    run_workload("split", "0.3");
    cr_expect_lt(cpu_ticks_of(daemon) - ticks, 5);
    cr_assert_eq(prlimit(daemon->pid, RLIMIT_NOFILE, &limit, NULL), 0);
    cr_expect(json_int(row_where(json_member(parsed(succeed(status)->out), "rows"), "check", "daemon"), "ok"));
}
