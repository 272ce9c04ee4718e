/* "ringside run" and "ringside runs", with a daemon and without. */
#include <errno.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/fixture.h"

LIVE_SUITE(run);

static void expect_command_undisturbed(void) {
    const char *script = "cat; echo complaint >&2; exit 7";
    struct child *run =
        own(child_start(ARGS(path_ringside(), "run", "--store", store, "--", "sh", "-c", script), "input\n"));
    cr_expect_eq(child_wait(run), 7);
    cr_expect_str_eq(run->out, "input\n");
    cr_expect_not_null(strstr(run->err, "complaint\n"));
    cr_expect_gt(strlen(run->err), strlen("complaint\n"), "no summary on stderr");
    cr_expect_eq(json_int(json_item(ROWS("runs"), 0), "exit_code"), 7);
    cr_expect_eq(RINGSIDE("run", "--", "sh", "-c", "kill -TERM $$")->status, 128 + SIGTERM);
}

Test(run, command_keeps_its_streams_and_status_without_a_daemon) {
    expect_command_undisturbed();
}

Test(run, command_keeps_its_streams_and_status_with_a_daemon) {
    struct child *daemon = start_daemon(NULL);
    expect_command_undisturbed();
    cr_expect(child_is_running(daemon));
}

static void expect_whole_run_at_once(void) {
    for (int attempt = 0; attempt < 3; attempt++) {
        struct child *storm = record("storm", "0.05");
        expect_near("switches", json_sum(ROWS("sched", "--run", "last"), "switches"), printed_number(storm, "switches"),
                    0, 20);
        cr_expect_eq(json_length(ROWS("events", "--run", "last", "--type", "exit")), 2);
    }
    record("split", "0.1");
    cr_expect_gt(json_int(row_where(ROWS("top", "--run", "last"), "function", "burn_thirty"), "samples"), 10);
}

Test(run, next_query_sees_the_whole_run_without_a_daemon) {
    expect_whole_run_at_once();
}

Test(run, next_query_sees_the_whole_run_with_a_daemon) {
    start_daemon(NULL);
    expect_whole_run_at_once();
}

Test(run, command_is_told_its_run) {
    struct child *run = succeed(RINGSIDE("run", "--name", "told", "--", "sh", "-c", "printf %s \"$RINGSIDE_RUN\""));
    cr_assert_str_not_empty(run->out);
    cr_expect_str_eq(json_text(json_item(ROWS("runs", "--run", run->out), 0), "name"), "told");
}

Test(run, name_tags_and_iterations_are_kept) {
    const char *path = path_join(scratch, "summary.json");
    struct child *run =
        succeed(RINGSIDE("run", "--name", "nap", "--repeat", "3", "--tag", "commit=abc", "--tag", "flags=-O2 -DX=1",
                         "--summary", path, "--", "sh", "-c", "sleep 0.02; echo once"));
    cr_expect_str_eq(run->out, "once\nonce\nonce\n");
    json_object *row = row_where(ROWS("runs"), "name", "nap");
    cr_expect_eq(json_int(row, "iterations"), 3);
    cr_expect_str_eq(json_text(row, "exit_code"), "0");
    cr_expect_str_eq(json_text(json_member(row, "tags"), "commit"), "abc");
    cr_expect_str_eq(json_text(json_member(row, "tags"), "flags"), "-O2 -DX=1");
    cr_expect_eq(json_length(json_member(row, "wall_ns")), 3);
    FOR_EACH_ROW(wall_ns, json_member(row, "wall_ns")) {
        cr_expect_geq(json_object_get_int64(wall_ns), 20000000);
    }

    json_object *summary = json_parse(read_file(path));
    cr_assert_not_null(summary, "the summary is not JSON");
    json_object *summarised = json_item(json_member(summary, "rows"), 0) ?: summary;
    cr_expect_str_eq(json_text(summarised, "name"), "nap");
    cr_expect_str_eq(json_text(summarised, "wall_ns"), json_text(row, "wall_ns"));
    json_object_put(summary);
}

/* For a subreaper, which inherits whatever its children leave behind. */
static bool has_live_descendants(void) {
    pid_t reaped = 0;
    while ((reaped = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    return reaped == 0 || errno != ECHILD;
}

static void expect_nothing_left_behind(void) {
    for (gint64 since_us = g_get_monotonic_time(); has_live_descendants();)
        cr_assert(keep_waiting(since_us), "a process was left behind");
    cr_expect_not(g_file_test(path_join(store, "control.sock"), G_FILE_TEST_EXISTS));
}

Test(run, private_daemon_leaves_with_the_run) {
    cr_assert_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    record("split", "0.1");
    cr_expect_lt(daemon_connect(store), 0);
    expect_nothing_left_behind();
}

Test(run, private_daemon_leaves_when_the_run_is_killed) {
    cr_assert_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    struct child *run = own(ringside_start(store, ARGS("run", "--", "sh", "-c", "echo started >&2; exec sleep 0.5")));
    cr_assert(child_await_message(run, "started"));
    child_stop(run, SIGKILL);
    expect_nothing_left_behind();
    cr_expect_eq(json_length(ROWS("runs")), 1);
}

Test(run, two_at_once_without_a_daemon_each_keep_their_own_tasks) {
    cr_assert_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    struct child *brief =
        own(ringside_start(store, ARGS("run", "--name", "brief", "--", path_workload("mangled"), "0.3")));
    struct child *longer =
        own(ringside_start(store, ARGS("run", "--name", "longer", "--", path_workload("split"), "0.8")));
    succeed(brief);
    succeed(longer);
    expect_nothing_left_behind();
    json_object *of_brief = ROWS("top", "--run", "brief"), *of_longer = ROWS("top", "--run", "longer");
    cr_expect(json_find(of_brief, "module", "mangled") && !json_find(of_brief, "module", "split"));
    cr_expect(json_find(of_longer, "module", "split") && !json_find(of_longer, "module", "mangled"));
    expect_near("sampled time of the longer run", json_sum(of_longer, "self_ns"), 800000000, 0.25, 0);
}

Test(run, freq_sets_the_sample_rate) {
    succeed(RINGSIDE("run", "--freq", "3000", "--", path_workload("split"), "0.5"));
    expect_near("samples", json_sum(ROWS("top", "--run", "last"), "samples"), 1500, 0.25, 0);
    expect_int(json_int(json_item(ROWS("runs"), 0), "freq_hz"), 3000);
}

Test(run, summary_on_a_redirected_stream_keeps_what_is_there) {
    const char *log = write_file("log", "earlier\n");
    succeed(own(child_run(ARGS("sh", "-c", "\"$0\" run --store \"$1\" --summary /dev/stdout -- echo output >>\"$2\"",
                               path_ringside(), store, log))));
    cr_expect(g_str_has_prefix(read_file(log), "earlier\noutput\n{"), "%s", read_file(log));
}

Test(run, script_without_an_interpreter_line_runs) {
    const char *script = write_file("script", "echo \"$1\"\n");
    cr_assert_eq(chmod(script, S_IRWXU), 0);
    cr_expect_str_eq(succeed(RINGSIDE("run", "--", script, "a b"))->out, "a b\n");
}

Test(run, signal_that_cuts_the_iterations_short_is_no_success) {
    struct child *run = RINGSIDE("run", "--repeat", "3", "--", "sh", "-c",
                                 "trap 'exit 0' TERM; kill -TERM $PPID; while :; do sleep 0.01; done");
    cr_expect_eq(run->status, 128 + SIGTERM);
    json_object *row = json_item(ROWS("runs"), 0);
    cr_expect_str_eq(json_text(row, "state"), "cut short");
    cr_expect_eq(json_int(row, "iterations"), 1);
}

Test(run, next_daemon_ends_the_run_of_a_killed_one) {
    struct child *daemon = start_daemon(NULL);
    const char *script = "echo started >&2; until [ -e \"$0/done\" ]; do sleep 0.01; done";
    struct child *run = own(ringside_start(store, ARGS("run", "--", "sh", "-c", script, scratch)));
    cr_assert(child_await_message(run, "started"));
    for (gint64 since_us = g_get_monotonic_time(); !json_length(ROWS("events", "--run", "sh"));)
        cr_assert(keep_waiting(since_us));
    child_stop(daemon, SIGKILL);
    write_file("done", "");
    cr_expect_eq(child_wait(run), 125);
    int64_t recorded_ns = json_int(json_member(QUERY("events", "--run", "sh"), "window"), "duration_ns");
    record("split", "0.2");
    cr_expect_str_eq(json_text(row_where(ROWS("runs"), "name", "sh"), "state"), "cut short");
    expect_near("the window", json_int(json_member(QUERY("events", "--run", "sh"), "window"), "duration_ns"),
                recorded_ns, 0.01, 0);
}

Test(run, odd_names_are_kept_and_the_summary_has_no_colour_in_a_pipe) {
    g_setenv("TERM", "xterm-256color", TRUE);
    g_setenv("THREAD_NAME", "a \"b\"\n\033[31m;%s\xc3\xa9", TRUE);
    const char *name = "-a 'b' $(c)\n\033[2J\xff";
    cr_expect_null(strchr(succeed(RINGSIDE("run", "--name", name, "--", path_workload("named"), "0.1"))->err, '\033'));
    cr_expect_str_eq(json_text(json_item(ROWS("runs", "--run", name), 0), "name"), "-a 'b' $(c)\n\033[2J\xef\xbf\xbd");
    row_where(ROWS("sched", "--run", "last"), "comm", "a \"b\"\n\033[31m;%s\xef\xbf\xbd");
}

Test(run, summary_mentions_outliers_and_lost_samples) {
    struct child *daemon = start_daemon(ARGS("--ring-memory", "1M"));
    const char *script = "echo >>\"$0/count\"; [ $(wc -l <\"$0/count\") = 2 ] || exit 0; "
                         "kill -STOP $1; \"$2\" 0.5; kill -CONT $1";
    struct child *run = succeed(RINGSIDE("run", "--repeat", "3", "--", "sh", "-c", script, scratch,
                                         text_of("%d", daemon->pid), path_workload("split")));
    cr_expect(strstr(run->err, "iteration 2: ") && strstr(run->err, " outlier") &&
                  strstr(run->err, "samples were lost (kernel ring full)"),
              "%s", run->err);
}
