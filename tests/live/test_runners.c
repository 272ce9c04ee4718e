/* Locked-down runners: without root, without BPF, without perf events, and jobs that are cancelled. */
#include <unistd.h>

#include "base/fd.h"
#include "common/programs.h"

LIVE_SUITE(runners);

#define AS_NOBODY "setpriv --reuid=65534 --regid=65534 --clear-groups "

/* The build folder may lie where nobody else can look. */
static void prepare_for_nobody(const char *const *workloads) {
    need_program("setpriv");
    g_autofree char *level = file_read_text("/proc/sys/kernel/perf_event_paranoid");
    if (g_ascii_strtoll(level, NULL, 10) != 2)
        cr_skip_test("needs kernel.perf_event_paranoid at 2");
    shell(text_of("cp '%s' '%s' .; chmod 777 .", path_ringside(), path_ringsided()));
    for (; *workloads; workloads++)
        shell(text_of("cp '%s' .", path_workload(*workloads)));
}

Test(runners, without_root_own_processes_have_stacks_switches_and_contention) {
    need_two_cpus();
    need_x86_64();
    prepare_for_nobody(ARGS("switcher", "p_atomic"));
    struct child *outsider = own(child_start(ARGS("nice", "-n", "19", path_workload("mangled"), "100"), NULL));
    struct child *run = shell(AS_NOBODY "./ringside run --store store --name s -- sh -c './switcher 0.5; :'");
    cr_expect_not_null(strstr(run->err, "not measured: other tasks"), "%s", run->err);
    struct thread_truth truth = thread_truth(run, "sleeper");
    json_object *threads = ROWS("sched", "--run", "s");
    expect_near("voluntary switches", json_int(row_where(threads, "comm", "sleeper"), "voluntary"), truth.voluntary, 0,
                3);
    expect_near("running time", json_int(row_where(threads, "comm", "spinner-a"), "running_ns"),
                thread_truth(run, "spinner-a").cpu_ns, 0.15, 0);
    cr_expect_eq(count_where(ROWS("sched", "--run", "s", "--all-tasks"), "pid", text_of("%d", outsider->pid)), 0);
    cr_expect_str_eq(json_text(QUERY("explain", "--run", "s"), "verdict"), "unknown");
    child_stop(outsider, SIGKILL);

    shell("nice -n -10 " AS_NOBODY "./ringside run --store store -- ./p_atomic 1");
    cr_expect_str_eq(json_text(json_item(ROWS("contention", "--run", "p_atomic"), 0), "kind"), "false");
    expect_stacks(ROWS("events", "--run", "p_atomic", "--type", "sample"), ";work;", ";start_thread;", 200);
}

Test(runners, without_root_in_a_pid_namespace_with_little_locked_memory) {
    need_namespaces("-pf");
    prepare_for_nobody(ARGS("quarters", "quarters_far_slower"));
    const char *out = shell("ulimit -l 64; unshare -pf --mount-proc " AS_NOBODY
                            "./ringside compare --store store --json --repeat 4 --warmup 0 -- ./quarters 0.1 ::: "
                            "./quarters_far_slower 0.1")
                          ->out;
    json_object *result = parsed(out);
    cr_expect_gt(json_int(row_where(json_member(result, "rows"), "function", "validate"), "candidate_ns"), 0);
    cr_expect(has_note(result, "raise 'ulimit -l'") && has_note(result, "not known whether they were disturbed"), "%s",
              out);
}

Test(runners, without_root_a_run_within_a_run_is_sampled_once) {
    prepare_for_nobody(ARGS("split"));
    shell(AS_NOBODY
          "./ringside run --store store --name outer -- ./ringside run --store store --name inner -- ./split 0.5");
    expect_near("sampled time", json_sum(ROWS("top", "--run", "inner"), "self_ns"), 500000000, 0.25, 0);
}

Test(runners, without_root_unsampled_short_tasks_are_owned_up_to) {
    prepare_for_nobody(ARGS("quarters"));
    shell(AS_NOBODY "./ringside run --store store --freq 9 -- sh -c 'for i in $(seq 20); do ./quarters 0.02; done'");
    cr_expect(has_note(QUERY("top", "--run", "sh"), "samples cover only"));
}

Test(runners, without_bpf_perf_gives_the_switches) {
    need_two_cpus();
    struct child *run = succeed(own(child_run(ARGS(path_workload("forbid"), "bpf", path_ringside(), "run", "--store",
                                                   store, "--", path_workload("switcher"), "0.5"))));
    cr_expect_not_null(strstr(run->err, "BPF could not be used"), "%s", run->err);
    expect_near("voluntary switches",
                json_int(row_where(ROWS("sched", "--run", "last"), "comm", "sleeper"), "voluntary"),
                thread_truth(run, "sleeper").voluntary, 0, 3);
    cr_expect_str_eq(json_text(QUERY("explain", "--run", "last"), "verdict"), "unknown");
}

#define RUN_WITHOUT_PERF(...) \
    own(child_run(ARGS(path_workload("forbid"), "perf", path_ringside(), "run", "--store", store, __VA_ARGS__)))

Test(runners, without_perf_events_it_refuses_or_makes_its_best_effort) {
    expect_refusal(RUN_WITHOUT_PERF("--", "echo", "ran"), 125, "perf events are refused");
    struct child *run = RUN_WITHOUT_PERF("--best-effort", "--repeat", "2", "--", "echo", "ran");
    cr_expect(run->status == 0 && g_str_equal(run->out, "ran\nran\n") && strstr(run->err, "warning"), "%s", run->err);
    cr_expect_eq(RUN_WITHOUT_PERF("--best-effort", "--", "sh", "-c", "exit 9")->status, 9);
}

static pid_t only_child_named(pid_t parent, const char *name) {
    g_autofree char *list = file_read_text("/proc/%d/task/%d/children", parent, parent);
    if (!list)
        cr_skip_test("needs /proc/PID/task/TID/children");
    for (char *at = list; *at;) {
        pid_t pid = (pid_t)g_ascii_strtoll(at, &at, 10);
        g_autofree char *comm = file_read_text("/proc/%d/comm", pid);
        if (g_strcmp0(comm, name) == 0)
            return pid;
    }
    cr_assert_fail("no child is called %s", name);
    return 0;
}

Test(runners, job_that_is_cancelled_as_a_whole_leaves_a_run_and_no_daemon) {
    const char *script = "\"$0\" 0.3; echo going >&2; exec \"$0\" 100";
    struct child *run =
        own(ringside_start(store, ARGS("compare", "--warmup", "0", "--", "sh", "-c", script, path_workload("split"),
                                       ":::", "sh", "-c", script, path_workload("split"))));
    cr_assert(child_await_message(run, "going"));
    pid_t daemon = only_child_named(run->pid, "ringsided");
    kill(daemon, SIGTERM);
    cr_expect_eq(child_stop(run, SIGTERM), 128 + SIGTERM, "%s", run->err);
    cr_expect(kill(daemon, 0) < 0, "the daemon is still there");
    json_object *stopped = row_where(ROWS("runs"), "exit_code", "143");
    cr_expect_str_eq(json_text(stopped, "state"), "cut short");
    cr_expect_gt(json_sum(ROWS("top", "--run", json_text(stopped, "id")), "samples"), 100);
}

static const char *collect(const char *variables) {
    g_autofree char *folder = g_path_get_dirname(path_ringside());
    return text_of("PATH='%s':$PATH RINGSIDE_STORE=store %s \"$SOURCES/../../packaging/ringside-collect\"", folder,
                   variables);
}

Test(runners, scheduled_run_is_a_command_or_a_window) {
    shell(text_of("%s nightly", collect("COMMAND='sleep 0.01; true' OPTIONS='--repeat 3'")));
    shell(text_of("%s hourly", collect("DURATION=300ms")));
    cr_expect_eq(json_int(row_where(ROWS("runs"), "name", "nightly"), "iterations"), 3);
    json_object *window = row_where(ROWS("runs"), "name", "hourly");
    cr_expect_eq(json_object_get_int64(json_item(json_member(window, "wall_ns"), 0)), 300000000);
    cr_expect_not_null(json_member(json_member(window, "summary"), "functions"));
    cr_expect(access(path_join(store, "control.sock"), F_OK) < 0, "the private daemon is still there");
}
