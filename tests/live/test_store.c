/* The store on disk: its budget, and what survives a crash. */
#include "common/corrupt.h"
#include "common/old_answers.h"
#include "common/stress.h"

LIVE_SUITE(store);

/* Asks a copy of the store, since a query of the store itself would have the daemon write out what it holds. */
static bool has_written(const char *command, const char *since) {
    shell("rm -rf copy; mkdir copy; cp -r store/cpu* store/ringside.store copy");
    g_autoptr(json_object) result =
        query_json(path_join(scratch, "copy"), ARGS(command, "--since", since, "--cpu", cpu_name(0)));
    return json_int(json_member(result, "window"), "duration_ns") > 0;
}

Test(store, what_the_daemon_wrote_unasked_outlives_a_kill_and_a_restart_carries_on) {
    struct child *daemon = start_daemon(NULL);
    struct child *early = run_workload("split", "0.5"), *storm = run_workload("storm", "0.1");
    const char *ended = epoch_time(g_get_real_time() * 1000);
    for (gint64 since_us = g_get_monotonic_time(); !has_written("top", ended) || !has_written("sched", ended);)
        cr_assert(keep_waiting(since_us));
    child_stop(daemon, SIGKILL);
    const char *early_pid = text_of("%d", early->pid), *storm_pid = text_of("%d", storm->pid);
    int64_t samples = json_int(row_where(ROWS("top", "--pid", early_pid), "function", "burn_seventy"), "samples");
    cr_expect_gt(samples, 10);
    expect_near("switches", json_sum(ROWS("sched", "--pid", storm_pid), "switches"), printed_number(storm, "switches"),
                0, 20);

    daemon = start_daemon(NULL);
    record("mangled", "0.2");
    stop_daemon(daemon);
    cr_expect_str_eq(json_text(json_item(ROWS("top", "--run", "last"), 0), "module"), "mangled");
    cr_expect_eq(json_int(row_where(ROWS("top", "--pid", early_pid), "function", "burn_seventy"), "samples"), samples);
}

Test(store, run_is_not_fooled_by_the_socket_of_a_killed_daemon) {
    child_stop(start_daemon(NULL), SIGKILL);
    record("split", "0.1");
    cr_expect_gt(json_sum(ROWS("top", "--run", "last"), "samples"), 0);
}

static bool holds_switches_of(const struct child *process) {
    return json_find(ROWS("sched", "--by", "process"), "pid", text_of("%d", process->pid));
}

Test(store, budget_holds_and_queries_work_while_a_storm_wraps_the_ring) {
    const uint64_t budget = 4 << 20;
    struct child *daemon = start_daemon(ARGS("--max-size", "4M"));
    record("split", "0.2");
    struct child *first = run_workload("storm", "0.05");
    for (gint64 since_us = g_get_monotonic_time(); !holds_switches_of(first);)
        cr_assert(keep_waiting(since_us));

    struct child *storm = own(child_start(ARGS(path_workload("storm"), "100"), NULL));
    while (holds_switches_of(first)) {
        cr_assert(child_is_running(storm), "the ring never wrapped");
        watch_budget(daemon, budget, 500);
    }
    child_stop(storm, SIGKILL);
    stop_daemon(daemon);
    cr_expect_leq(folder_bytes(store), budget);
    cr_expect(holds_switches_of(storm));
    cr_expect_gt(json_int(row_where(ROWS("top", "--run", "split"), "function", "burn_seventy"), "samples"), 50,
                 "the storm evicted the profile");
}

Test(store, a_generation_deleted_from_all_cores_is_listed_and_is_a_gap) {
    struct child *daemon = start_daemon(ARGS("--max-size", "4M"));
    start_storm();
    const char *count = text_of("echo count $(ls store/%s | grep -c sched)", shard_name(0));
    for (gint64 since_us = g_get_monotonic_time(); printed_number(shell(count), "count") < 4;)
        cr_assert(keep_waiting(since_us));
    stop_daemon(daemon);
    const char *name = text_of("%s/sched-*.seg", shard_name(0));
    cr_expect_null(json_find(json_member(check_store(), "rows"), "file", name));
    shell(text_of("rm store/cpu*/$(ls store/%s | grep sched | sed -n 2p)", shard_name(0)));
    int64_t missing_ns = json_int(row_where(json_member(check_store(), "rows"), "file", name), "duration_ns");
    json_object *gaps = gaps_of(QUERY("sched", "--cpu", cpu_name(0)));
    expect_near("the gap", json_int(row_where(gaps, "reason", "not recorded"), "duration_ns"), missing_ns, 0, 1000);
}

Test(store, a_core_that_the_daemon_leaves_out_is_not_missed) {
    need_two_cpus();
    struct child *daemon = start_daemon(ARGS("--cpu", cpu_name(0)));
    record("split", "0.1");
    stop_daemon(daemon);
    cr_expect_null(json_find(json_member(check_store(), "rows"), "file", shard_name(1)));
    cr_expect_not(has_note(QUERY("sched", "--run", "last"), "has nothing of CPU"));
}

Test(store, a_recording_is_intact_until_a_core_is_deleted) {
    need_two_cpus();
    record("switcher", "0.1");
    cr_expect_str_eq(json_text(check_store(), "verdict"), "intact", "%s", shown(check_store()));
    shell(text_of("rm -r store/%s", shard_name(1)));
    cr_expect_str_eq(json_text(row_where(json_member(check_store(), "rows"), "file", shard_name(1)), "fault"),
                     "missing");
}

Test(store, that_of_an_earlier_release_takes_new_runs_and_keeps_the_old) {
    shell("cp -r \"$SOURCES/../stores/v1/recorded\" store");
    record("split", "0.2");
    cr_expect_eq(json_int(json_item(ROWS("runs"), 0), "id"), 3);
    /* The system's libraries would give names to frames that had none. */
    shell(
        "for file in store/objects/*; do test -e \"$SOURCES/../stores/v1/recorded/${file#store/}\" || rm $file; done");
    cr_expect_gt(expect_old_answers("recorded", store, true), 0);
}
