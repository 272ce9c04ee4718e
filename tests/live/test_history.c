/* The daemon's part in history: compaction, and who may keep or forget a run. */
#include <unistd.h>

#include "base/clock.h"
#include "common/programs.h"

LIVE_SUITE(history);

static void await_file(const char *pattern) {
    shell(text_of("until ls %s >/dev/null 2>&1; do sleep 0.05; done", pattern));
}

Test(history, a_run_has_its_summary_when_it_ends) {
    record("split", "0.3");
    const char *top = shown(ROWS("top", "--run", "last")), *sched = shown(ROWS("sched", "--run", "last"));
    shell("rm store/cpu*/* store/objects/*");
    cr_expect_str_eq(shown(ROWS("top", "--run", "last")), top);
    cr_expect_str_eq(shown(ROWS("sched", "--run", "last")), sched);
    cr_expect_not_null(strstr(top, "burn_seventy"));
}

/* With so small a budget, the samples of a few seconds make compaction urgent. */
Test(history, the_daemon_compacts_by_itself) {
    struct child *daemon = start_daemon(ARGS("--max-size", "4M", "--freq", "4999"));
    struct child *workload = own(child_start_joined(ARGS(path_workload("split")), ARGS("100")));
    await_file("store/rollups/minutes-*[0-9]");
    stop_daemon(daemon);
    shell("rm store/cpu*/*");
    json_object *rows = ROWS("top", "--pid", text_of("%d", workload->pid), "--no-inline");
    cr_expect_str_eq(json_text(json_item(rows, 0), "function"), "burn_seventy");
}

Test(history, compaction_waits_for_the_end_of_a_run) {
    struct child *daemon = start_daemon(NULL);
    succeed(RINGSIDE("start", "open"));
    expect_refusal(RINGSIDE("compact"), 1, "a run is in progress");
    expect_refusal(RINGSIDE("forget", "open"), 1, "in progress");
    run_workload("split", "0.2");
    succeed(RINGSIDE("stop", "open"));
    succeed(RINGSIDE("compact"));
    succeed(RINGSIDE("keep", "open"));
    cr_expect_str_eq(shell("ls store/runs | cut -d . -f 2 | xargs")->out, "bundle kept run summary\n");
    stop_daemon(daemon);
    expect_refusal(RINGSIDED("/dev/null", "--max-size", "1M"), 2, "runs that are kept");
    succeed(RINGSIDE("forget", "open"));
    cr_expect_str_eq(shell("ls store/runs")->out, "");
}

Test(history, a_member_of_the_group_changes_only_their_own_runs) {
    need_program("setpriv");
    shell(text_of("chmod a+rx . ..; cp '%s' ringside", path_ringside()));
    start_daemon(NULL);
    record("split", "0.1");
    static const char *const refusals[][2] = {
        {"forget 1", "another user's"}, {"keep 1", "another user's"}, {"compact", "only root"}};
    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++) {
        const char *script =
            text_of("cd '%s' && setpriv --reuid 65533 --regid %d --clear-groups ./ringside %s --store store", scratch,
                    getegid(), refusals[i][0]);
        expect_refusal(own(child_run(ARGS("sh", "-c", script))), 1, refusals[i][1]);
    }
}

Test(history, a_thread_that_slept_before_recording_began_is_blocked_in_rollups_too) {
    shell("mkfifo wake");
    struct child *sleeper = own(child_start(ARGS("cat", text_of("%s/wake", scratch)), NULL));
    shell(text_of("until grep -q '(cat) S' /proc/%d/stat; do sleep 0.01; done", sleeper->pid));
    struct child *daemon = start_daemon(NULL);
    shell(text_of("until ls store/rollups/minutes-*[0-9]; do '%s' compact --store store; done", path_ringside()));
    shell(text_of("sleep 0.5; '%s' compact --store store; echo >wake; while [ -e /proc/%d/cwd ]; do sleep 0.01; done",
                  path_ringside(), sleeper->pid));
    stop_daemon(daemon);
    const char *pid = text_of("%d", sleeper->pid);
    int64_t blocked_ns = json_sum(ROWS("sched", "--by", "process", "--pid", pid), "blocked_ns");
    cr_expect_gt(blocked_ns, 1500 * NS_PER_MS);
    succeed(RINGSIDE("compact"));
    shell("rm store/cpu*/*");
    expect_near("sched", json_sum(ROWS("sched", "--by", "process", "--pid", pid), "blocked_ns"), blocked_ns, 0.001, 0);
    expect_near("waits", json_sum(ROWS("waits", "--pid", pid), "blocked_ns"), blocked_ns, 0.001, 0);
}
