/* What recording says that it costs, and the threads of a large host. */
#include "common/programs.h"

LIVE_SUITE(overhead);

/* The benchmark compares the figure with the time that was lost. These bounds hold on any machine. */
Test(overhead, a_run_is_charged_for_the_kernels_work_on_its_switches) {
    struct child *storm = record("storm", "0.3");
    int64_t switches = printed_number(storm, "switches");
    json_object *row = json_item(ROWS("explain", "--run", "last"), 0);
    cr_expect_gt(json_int(row, "overhead_ns"), 10 * switches, "%s", shown(row));
    cr_expect_lt(json_int(row, "overhead_ns"), json_int(row, "running_ns"), "%s", shown(row));
    cr_expect_not_null(strstr(storm->err, "recording took about"), "%s", storm->err);
}

Test(overhead, status_and_the_metrics_include_the_kernels_work) {
    start_daemon(NULL);
    int64_t switches = printed_number(run_workload("storm", "0.3"), "switches");
    json_object *row = row_where(ROWS("status"), "check", "recording cost");
    cr_expect_gt(json_int(row, "kernel_ns"), 10 * switches, "%s", shown(row));
    cr_expect_gt(json_double(row, "overhead_share"), 0, "%s", shown(row));
    const char *metrics = succeed(RINGSIDE("export", "--format", "prometheus"))->out;
    cr_expect(g_regex_match_simple("^ringside_\\w*overhead_ratio\\S* 0\\.\\d*[1-9]", metrics, G_REGEX_MULTILINE, 0),
              "%s", metrics);
}

Test(overhead, samples_that_other_threads_store_are_whole_and_complete) {
    compile("gcc", "hot.c", "program");
    start_daemon(ARGS("--sample-threads", "2"));
    record_shell(NULL, "./program 0.3 & ./program 0.3; wait");
    expect_hot("hot_spot", "program");
    expect_near("sampled time", json_sum(ROWS("top", "--run", "last", "--limit", "0"), "self_ns"),
                json_sum(ROWS("sched", "--run", "last", "--limit", "0"), "running_ns"), 0.1, 0);
}
