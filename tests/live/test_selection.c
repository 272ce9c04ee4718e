/* What the selection's flags need the recorder to have found out. */
#include "common/fixture.h"

LIVE_SUITE(selection);

/* The longest of the test's own paths, as the one that selects the least. */
static const char *own_cgroup(void) {
    g_auto(GStrv) lines = g_strsplit(read_file("/proc/self/cgroup"), "\n", -1);
    const char *longest = "/";
    for (char **line = lines; *line; line++) {
        const char *path = strstr(*line, ":/");
        if (path && strlen(path + 1) > strlen(longest))
            longest = text_of("%s", path + 1);
    }
    return longest;
}

Test(selection, cgroup) {
    record_workload_once("split", "1");
    int64_t samples = json_sum(ROWS("top", "--run", "last"), "samples");
    cr_assert_gt(samples, 0);
    cr_expect_eq(json_sum(ROWS("top", "--run", "last", "--cgroup", own_cgroup()), "samples"), samples);
    struct child *elsewhere = RINGSIDE("top", "--run", "last", "--cgroup", path_join(own_cgroup(), "no-such-group"));
    cr_expect_leq(elsewhere->status, 1);
    cr_expect_null(strstr(elsewhere->out, "burn_seventy"));
}

Test(selection, a_bystander_is_not_in_the_run_and_the_times_are_those_of_the_wall_clock) {
    struct child *bystander = own(child_start(ARGS(path_workload("mangled"), "100"), NULL));
    const char *before = epoch_time(g_get_real_time() * 1000), *pid = text_of("%d", bystander->pid);
    record("split", "0.2");
    const char *after = epoch_time(g_get_real_time() * 1000);
    json_object *rows = ROWS("top", "--run", "last");
    cr_expect(json_find(rows, "module", "split") && !json_find(rows, "module", "mangled"));
    row_where(ROWS("top", "--run", "last", "--by", "process", "--all-tasks"), "pid", pid);
    cr_expect(json_object_equal(ROWS("top", "--run", "last", "--since", before, "--until", after), rows));
    for (const char *const *time = ARGS("-300s", "5m ago"); *time; time++)
        row_where(ROWS("top", "--by", "process", "--since", *time), "pid", pid);
}

Test(selection, the_daemon_records_only_its_cpus) {
    need_two_cpus();
    struct child *daemon = start_daemon(ARGS("--cpu", cpu_name(1)));
    record("p_atomic", "0.1");
    stop_daemon(daemon);
    json_object *rows = ROWS("top", "--by", "cpu");
    cr_expect_eq(json_length(rows), 1);
    row_where(rows, "cpu", cpu_name(1));
}
