/* Samples go to the process, and the program, that was there at the time. */
#include "common/programs.h"

LIVE_SUITE(identity);

/* Returns the one pid that ran a function, always under the name `comm`. */
static int64_t expect_runner(json_object *samples, const char *function, const char *comm) {
    int64_t pid = json_int(row_where(samples, "function", function), "pid");
    cr_expect_gt(count_where(samples, "function", function), 100);
    FOR_EACH_ROW(sample, samples) {
        if (g_str_equal(json_text(sample, "function"), function))
            cr_assert(json_int(sample, "pid") == pid && g_str_equal(json_text(sample, "comm"), comm) &&
                          !json_int(sample, "truncated"),
                      "%s", shown(sample));
    }
    return pid;
}

/* Neither is position-independent, so the same addresses mean one thing before and another after. */
static void expect_exec(const char *mode) {
    compile("gcc -no-pie", "lives.c", "lives");
    compile("gcc -no-pie", "hot.c", "hot");
    record_shell(NULL, text_of("exec ./lives %s ./hot", mode));
    json_object *samples = samples_of_run();
    cr_expect_eq(expect_runner(samples, "before_exec", "lives"), expect_runner(samples, "hot_spot", "hot"));
    expect_hot("hot_spot", "hot");
}

Test(identity, exec) {
    expect_exec("exec");
}

Test(identity, exec_by_a_second_thread) {
    expect_exec("thread-exec");
}

Test(identity, main_thread_exits_first) {
    compile("gcc", "lives.c", "lives");
    struct child *run = record_shell(NULL, "echo pid $$; exec ./lives main-exits");
    cr_expect_eq(expect_runner(samples_of_run(), "survivor", "lives"), printed_number(run, "pid "));
}

Test(identity, main_thread_exits_before_the_daemon_starts) {
    compile("gcc", "lives.c", "lives");
    struct child *elder = own(child_start(ARGS(path_join(scratch, "lives"), "main-exits"), NULL));
    const char *status = text_of("/proc/%d/status", elder->pid);
    for (gint64 since_us = g_get_monotonic_time(); !strstr(read_file(status), "zombie");)
        cr_assert(keep_waiting(since_us));
    child_signal(elder, SIGSTOP);
    struct child *daemon = start_daemon(ARGS("--freq", "999"));
    child_signal(elder, SIGCONT);
    succeed(elder);
    stop_daemon(daemon);
    expect_runner(ROWS("events", "--pid", text_of("%d", elder->pid), "--type", "sample"), "survivor", "lives");
}

/* The daemon is the run's own, so it is in the new namespace too. */
static struct child *record_in_pid_namespace(const char *script) {
    need_namespaces("-pfm");
    return shell(text_of("unshare --pid --kill-child --mount-proc '%s' run --store '%s' -- sh -ec '%s'",
                         path_ringside(), store, script));
}

Test(identity, reused_pid) {
    compile("gcc", "lives.c", "lives");
    compile("gcc -no-pie -DHOT=first_life", "hot.c", "first");
    compile("gcc -no-pie -DHOT=second_life", "hot.c", "second");
    record_in_pid_namespace("./lives reuse ./first ./second");
    json_object *samples = samples_of_run(), *processes = ROWS("top", "--run", "last", "--by", "process");
    cr_expect_eq(expect_runner(samples, "first_life", "first"), expect_runner(samples, "second_life", "second"));
    /* A sample before either exec makes a third row with that pid. */
    cr_expect_eq(json_int(row_where(processes, "comm", "first"), "pid"),
                 json_int(row_where(processes, "comm", "second"), "pid"), "%s", shown(processes));
}

Test(identity, samples_and_switches_join_in_a_pid_namespace) {
    compile("gcc", "hot.c", "hot");
    int64_t pid = printed_number(record_in_pid_namespace("echo pid $$; exec ./hot 0.3"), "pid ");
    cr_expect_eq(expect_runner(samples_of_run(), "hot_spot", "hot"), pid);
    json_object *scheduled = row_where(ROWS("sched", "--run", "last"), "comm", "hot");
    cr_expect_eq(json_int(scheduled, "tid"), pid);
    cr_expect_gt(json_int(scheduled, "running_ns"), 250000000, "%s", shown(scheduled));
}

Test(identity, short_processes_are_named_with_whole_stacks) {
    compile("gcc", "hot.c", "hot");
    record_shell(NULL, "seq 40 | sed s/.*/0.01/ | xargs -P 2 -n 1 ./hot; rm hot");
    json_object *samples = ROWS("events", "--run", "last", "--comm", "hot", "--type", "sample");
    expect_stacks(samples, ";hot_spot;", ";hot_spot;outer;main;", 200);
    FOR_EACH_ROW(sample, samples) {
        cr_assert_not(g_str_has_prefix(json_text(sample, "function"), "hot+0x"), "%s", shown(sample));
    }
}
