/* What the recorder gives explain and sched, against neighbours whose times are known. Others may disturb too. */
#include <unistd.h>

#include "common/programs.h"

LIVE_SUITE(explain);

/* A process on the first CPU that is runnable until the test makes the file "done". */
#define UNTIL_DONE "echo started >&2; until [ -e \"$0/done\" ]; do :; done"

/* Has a neighbour take that CPU from it for a while. */
static struct child *disturb(struct child *victim) {
    cr_assert(child_await_message(victim, "started"));
    struct child *neighbour =
        succeed(own(child_run(ARGS("taskset", "-c", cpu_name(0), path_workload("split"), "0.2"))));
    write_file("done", "");
    succeed(victim);
    return neighbour;
}

Test(explain, neighbour_is_named_in_its_own_iteration_only_and_the_verdicts_are_kept) {
    struct child *run = own(ringside_start(
        store, ARGS("run", "--repeat", "2", "--", "taskset", "-c", cpu_name(0), "sh", "-c", UNTIL_DONE, scratch)));
    struct child *neighbour = disturb(run);
    cr_expect(g_regex_match_simple("iteration 1: .* disturbed by .* of noise .*; the largest cause: ", run->err, 0, 0),
              "%s", run->err);
    const char *pid = text_of("%d", neighbour->pid);
    json_object *result = QUERY("explain", "--run", "last"), *rows = json_member(result, "rows"),
                *first = json_item(rows, 0);
    cr_assert_eq(json_length(rows), 2);
    expect_near("the neighbour's time", lost_to(first, "pid", pid), cpu_ns_of(neighbour), 0.1, 0);
    cr_expect_eq(lost_to(json_item(rows, 1), "pid", pid), 0);
    cr_expect_str_eq(json_text(first, "verdict"), "disturbed");
    json_object *cause = row_where(json_member(first, "causes"), "comm", "split");
    cr_expect_str_eq(json_text(cause, "cpu"), cpu_name(0));
    cr_expect_eq(json_int(cause, "parent_pid"), getpid());
    const char *text = succeed(RINGSIDE("explain", "--run", "last"))->out;
    cr_expect_not_null(strstr(text, text_of("by split[%s], started by ", pid)), "%s", text);
    json_object *summary = json_member(json_item(ROWS("runs"), 0), "summary");
    cr_expect_str_eq(json_text(summary, "verdict"), json_text(result, "verdict"));
    for (size_t i = 0; i < 2; i++)
        cr_expect_str_eq(json_text(json_item(json_member(summary, "verdicts"), i), "verdict"),
                         json_text(json_item(rows, i), "verdict"));
}

Test(explain, parts_of_a_thread_add_up_to_its_life) {
    need_two_cpus();
    struct child *switcher = record_workload_once("switcher", "1");
    json_object *row = json_item(ROWS("explain", "--run", "last"), 0);
    for (const char *const *name = ARGS("sleeper", "spinner-a", "pong", "hopper"); *name; name++) {
        json_object *thread = row_where(json_member(row, "threads"), "comm", *name);
        json_object *life = ROWS("events", "--run", "last", "--type", "fork,exit", "--tid", json_text(thread, "tid"));
        int64_t sum = 0;
        for (const char *const *part = ARGS("running_ns", "waiting_ns", "blocked_ns", "interrupted_ns", "stolen_ns");
             *part; part++)
            sum += json_int(thread, *part);
        expect_near(*name, sum, json_int(json_item(life, 1), "time_ns") - json_int(json_item(life, 0), "time_ns"), 0.01,
                    0);
    }
    /* A kernel may count interrupts as the time of the task that they hit. */
    json_object *spinner = row_where(json_member(row, "threads"), "comm", "spinner-a");
    int64_t cpu_ns = thread_truth(switcher, "spinner-a").cpu_ns, running_ns = json_int(spinner, "running_ns");
    expect_near("running time", CLAMP(cpu_ns, running_ns, running_ns + json_int(spinner, "interrupted_ns")), cpu_ns,
                0.03, 0);
    cr_expect_gt(lost_to(row, "kind", "own threads"), json_int(row, "wall_ns") / 2);
    cr_expect_gt(lost_to(row, "kind", "ringside"), 0);
}

/* Returns how many of a run's children started on another core than their parent's. */
static int expect_first_waits_on_own_cores(void) {
    const char *script = "for i in $(seq 12); do true & echo $!; wait; done";
    struct child *run =
        succeed(RINGSIDE("run", "--", "taskset", "-c", text_of("%s,%s", cpu_name(0), cpu_name(1)), "sh", "-c", script));
    g_auto(GStrv) children = g_strsplit(g_strchomp(run->out), "\n", -1);
    int placed_elsewhere = 0;
    for (char **pid = children; *pid; pid++) {
        json_object *events = ROWS("events", "--run", "last", "--pid", *pid, "--type", "fork,switch,migrate");
        json_object *row = json_item(ROWS("explain", "--run", "last", "--pid", *pid), 0);
        cr_assert_leq(json_sum(json_member(row, "threads"), "waiting_ns"),
                      json_sum(ROWS("sched", "--run", "last", "--pid", *pid), "waiting_ns"));
        const char *parents_cpu = json_text(row_where(events, "type", "fork"), "cpu");
        if (count_where(events, "cpu", parents_cpu) > 1 || count_where(events, "type", "migrate"))
            continue;
        placed_elsewhere++;
        cr_assert_eq(lost_to(row, "cpu", parents_cpu), 0, "%s", json_object_to_json_string(row));
    }
    return placed_elsewhere;
}

/* Each core has a bystander. The parent makes its own the more crowded, so a child tends to start on the other. */
Test(explain, first_wait_is_charged_to_the_core_of_the_child_only) {
    need_two_cpus();
    for (int i = 0; i < 2; i++)
        own(child_start(ARGS("taskset", "-c", cpu_name(i), path_workload("mangled"), "100"), NULL));
    for (gint64 since_us = g_get_monotonic_time(); !expect_first_waits_on_own_cores();)
        cr_assert(keep_waiting(since_us), "no child started on another core");
}

Test(explain, sleep_is_blocked_time_and_never_noise) {
    succeed(RINGSIDE("run", "--", "sleep", "0.3"));
    json_object *row = json_item(ROWS("explain", "--run", "last"), 0);
    int64_t blocked_ns = json_int(row, "blocked_ns");
    cr_expect_geq(blocked_ns + json_int(row, "waiting_ns"), 290000000, "%s", shown(row));
    cr_expect_leq(json_int(row, "noise_ns"), json_int(row, "wall_ns") - blocked_ns, "%s", shown(row));
    cr_expect_str_eq(json_text(row, "verdict"), json_double(row, "noise_share") > 0.02 ? "disturbed" : "quiet");
}

Test(explain, history_is_explained_by_process) {
    start_daemon(NULL);
    struct child *victim = own(child_start(ARGS("taskset", "-c", cpu_name(0), "sh", "-c", UNTIL_DONE, scratch), NULL));
    struct child *neighbour = disturb(victim);
    json_object *row = json_item(ROWS("explain", "--pid", text_of("%d", victim->pid), "--since", "-1m"), 0);
    cr_expect_str_eq(json_text(row, "verdict"), "disturbed");
    expect_near("the neighbour's time", lost_to(row, "pid", text_of("%d", neighbour->pid)), cpu_ns_of(neighbour), 0.2,
                0);
}

Test(explain, missing_events_make_the_verdict_unknown) {
    need_two_cpus();
    struct child *daemon = start_daemon(ARGS("--cpu", cpu_name(0)));
    succeed(RINGSIDE("run", "--", "taskset", "-c", cpu_name(1), path_workload("split"), "0.2"));
    cr_expect_str_eq(json_text(QUERY("explain", "--run", "last"), "verdict"), "unknown");
    const char *script = "\"$0\" 0.1; exec taskset -c $1 \"$0\" 0.1";
    succeed(RINGSIDE("run", "--delay", "10ms", "--", "taskset", "-c", cpu_name(0), "sh", "-c", script,
                     path_workload("split"), cpu_name(1)));
    cr_expect_str_eq(json_text(QUERY("explain", "--run", "last"), "verdict"), "unknown");
    stop_daemon(daemon);
    record("split", "0.1");
    succeed(own(child_run(ARGS("find", store, "-regex", ".*/sched-.*\\|.*summary", "-delete"))));
    cr_expect_str_eq(json_text(json_item(ROWS("explain", "--run", "last"), 0), "verdict"), "unknown");
}

Test(explain, quota_is_named_as_the_cause) {
    if (RINGSIDE("run", "--", path_join(PROGRAM_SOURCES, "throttle.sh"), path_workload("split"), "0.15")->status == 77)
        cr_skip_test("needs systemd, or the cpu controller of cgroup version 1");
    json_object *row = json_item(ROWS("explain", "--run", "last"), 0);
    cr_expect_str_eq(json_text(row, "verdict"), "disturbed");
    cr_expect_str_eq(json_text(json_item(json_member(row, "causes"), 0), "kind"), "throttled");
    cr_expect_gt(lost_to(row, "kind", "throttled"), json_int(row, "wall_ns") / 3);
    /* To compare, it is the program's own cost. */
    cr_expect_lt(json_double(json_member(QUERY("compare", "last", "last"), "base"), "noise_share"),
                 json_double(row, "noise_share") / 2);
}

Test(explain, sched_has_percentiles_shares_and_a_timeline) {
    need_two_cpus();
    struct child *switcher = record_workload_once("switcher", "1");
    json_object *delays = ROWS("events", "--run", "last", "--all-tasks", "--type", "switch");
    json_object *sleeper = row_where(ROWS("sched", "--run", "last"), "comm", "sleeper");
    int64_t count = 0, below = 0, longest = 0;
    FOR_EACH_ROW(row, delays) {
        if (json_int(row, "next_tid") != thread_truth(switcher, "sleeper").tid)
            continue;
        count++;
        below += json_int(row, "next_waiting_ns") <= json_int(sleeper, "delay_p90_ns");
        longest = MAX(longest, json_int(row, "next_waiting_ns"));
    }
    expect_near("delays up to the 90th percentile", below, count * 9 / 10, 0.06, 0);
    cr_expect_eq(json_int(sleeper, "delay_max_ns"), longest);
    json_object *result = QUERY("sched", "--run", "last", "--by", "cpu", "--timeline", "--histogram");
    json_object *busy = row_where(json_member(result, "rows"), "cpu", cpu_name(0));
    cr_expect_gt(json_double(busy, "busy_share"), 0.7);
    cr_expect_float_eq(json_double(busy, "busy_share") + json_double(busy, "idle_share"), 1, 1e-9);
    cr_expect_gt(json_int(row_where(json_member(busy, "interrupts"), "name", "sampler"), "time_ns"), 0);
    expect_near("slices", json_sum(json_member(result, "slice_histogram"), "count"),
                json_sum(json_member(result, "rows"), "switches"), 0, 5);
    json_object *timeline = json_member(result, "timeline");
    const char *letter = json_text(row_where(json_member(timeline, "legend"), "comm", "switcher"), "letter");
    cr_expect_not_null(strstr(json_text(row_where(json_member(timeline, "lanes"), "cpu", cpu_name(0)), "cells"),
                              text_of("%s%s", letter, letter)));
}

/* The daemon gets a mount namespace of its own, in which one CPU's folder says what the test wants. */
Test(explain, frequency_and_a_busy_sibling_come_from_sysfs) {
    need_two_cpus();
    need_program("unshare");
    const char *script = "cpu=/sys/devices/system/cpu/cpu$1; for each in $cpu /sys/devices/system/cpu/cpu0; do\n"
                         "mount -t tmpfs none $each && mkdir $each/cpufreq $each/topology && echo 2500000 "
                         ">$each/cpufreq/scaling_cur_freq\n"
                         "done; echo $1,$2 >$cpu/topology/thread_siblings_list\n"
                         "exec \"$0\" run --store \"$3\" -- taskset -c $1 \"$4\" 1.2";
    own(child_start(ARGS("taskset", "-c", cpu_name(1), path_workload("mangled"), "100"), NULL));
    succeed(own(child_run(ARGS("unshare", "-m", "sh", "-c", script, path_ringside(), cpu_name(0), cpu_name(1), store,
                               path_workload("split")))));
    expect_near("frequency", json_int(row_where(ROWS("sched", "--by", "cpu"), "cpu", cpu_name(0)), "frequency_hz"),
                2500000000, 0, 1);
    json_object *row = json_item(ROWS("explain", "--run", "last"), 0);
    expect_near("the sibling's time", json_int(row, "sibling_busy_ns"), json_int(row, "running_ns"), 0.3, 0);
}

/* A FIFO that nobody writes stands for a driver that sleeps, and the reader must not be the thread that records. */
Test(explain, a_slow_cpufreq_does_not_hold_up_recording) {
    need_namespaces("-m");
    const char *script = "cpu=/sys/devices/system/cpu/cpu0; rate=$cpu/cpufreq/scaling_cur_freq\n"
                         "mount -t tmpfs none $cpu && mkdir $cpu/cpufreq $cpu/topology && mkfifo $rate\n"
                         "exec \"$0\" run --store \"$1\" -- sh -c '\"$0\" 0.3; \"$1\" top --store \"$2\" --comm split; "
                         "exec 3<>\"$3\"; rm \"$3\"' \"$2\" \"$0\" \"$1\" $rate";
    struct child *run = succeed(
        own(child_run(ARGS("unshare", "-m", "sh", "-c", script, path_ringside(), store, path_workload("split")))));
    cr_expect(strstr(run->out, "burn_seventy"), "%s", run->out);
}
