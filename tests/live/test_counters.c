/* Counters, per core and per run, against getrusage. */
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/fixture.h"

LIVE_SUITE(counters);

#define PFM_FAULTS "PERF_COUNT_SW_PAGE_FAULTS"

static bool host_counts(uint64_t hardware_event) {
    struct perf_event_attr attr = {.size = sizeof attr, .type = PERF_TYPE_HARDWARE, .config = hardware_event};
    int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    return fd >= 0 && close(fd) == 0;
}

Test(counters, hardware_counter_counts_or_is_not_supported_but_is_never_zero) {
    record_workload_once("split", "1");
    json_object *row = row_where(ROWS("stat", "--run", "last", "--all-tasks"), "event", "instructions");
    if (host_counts(PERF_COUNT_HW_INSTRUCTIONS)) {
        cr_expect(json_int(row, "supported"));
        cr_expect_gt(json_int(row, "value"), 0);
        return;
    }
    cr_expect_str_eq(json_text(row, "supported"), "false");
    cr_expect_null(json_member(row, "value"));
    const char *text = succeed(RINGSIDE("stat", "--run", "last"))->out;
    cr_expect(g_regex_match_simple("instructions.*not supported|not supported.*instructions", text, 0, 0), "%s", text);
}

Test(counters, page_faults_of_a_run_agree_with_getrusage) {
    int64_t faults = printed_number(record_workload_once("faulter", "0.4"), "faults");
    expect_near("page faults", json_int(row_where(ROWS("stat", "--run", "last"), "event", "page-faults"), "value"),
                faults, 0.01, 50);
}

Test(counters, run_counts_a_libpfm_event_exactly) {
    struct child *faulter = succeed(RINGSIDE("run", "--event", PFM_FAULTS, "--", path_workload("faulter"), "0.3"));
    json_object *row = row_where(ROWS("stat", "--run", "last"), "event", PFM_FAULTS);
    expect_near("page faults", json_int(row, "value"), printed_number(faulter, "faults"), 0.01, 50);
    cr_expect_str_eq(json_text(row, "estimated"), "false");
    cr_expect_float_eq(json_double(row, "running_share"), 1, 0.001);
}

/* The cores count every process, so the workload's own count is a floor. */
static void expect_faults_counted_by_cores(const char *const *daemon_flags) {
    start_daemon(daemon_flags);
    int64_t faults = printed_number(record("faulter", "0.3"), "faults");
    json_object *rows = ROWS("stat");
    int64_t counted = json_int(row_where(rows, "event", PFM_FAULTS), "value");
    cr_expect_geq(counted, faults);
    expect_near("one event by two names", counted, json_int(row_where(rows, "event", "page-faults"), "value"), 0.05, 0);
}

Test(counters, daemon_takes_a_libpfm_event_as_a_flag) {
    expect_faults_counted_by_cores(ARGS("--event", PFM_FAULTS));
}

Test(counters, daemon_takes_a_libpfm_event_from_its_config) {
    expect_faults_counted_by_cores(ARGS("--config", write_file("conf", "[ringsided]\nevent = " PFM_FAULTS "\n")));
}

Test(counters, each_core_has_its_own_count) {
    int64_t switches = printed_number(record_workload_once("storm", "0.5"), "switches"), counted = 0;
    FOR_EACH_ROW(row, ROWS("stat", "--by", "cpu")) {
        if (g_str_equal(json_text(row, "event"), "context-switches") && g_str_equal(json_text(row, "cpu"), cpu_name(0)))
            counted += json_int(row, "value");
    }
    cr_expect_geq(counted, switches - 20);
}

Test(counters, faults_by_thread_add_up_to_the_runs_own) {
    own(child_start(ARGS(path_workload("faulter"), "100"), NULL));
    record("demo", "0.4");
    int64_t total = json_int(row_where(ROWS("stat", "--run", "last"), "event", "page-faults"), "value"), parts = 0;
    FOR_EACH_ROW(row, ROWS("stat", "--run", "last", "--by", "thread")) {
        if (g_str_equal(json_text(row, "event"), "page-faults"))
            parts += json_int(row, "value");
    }
    expect_near("faults", parts, total, 0, 4);
}

Test(counters, child_that_nobody_waited_for_marks_the_figures_of_getrusage) {
    succeed(RINGSIDE("run", "--", "sh", "-c", "(\"$0\" 0.3 &) | cat", path_workload("split")));
    json_object *rows = ROWS("stat", "--run", "last");
    cr_expect_gt(json_int(row_where(rows, "event", "task-clock"), "value"), 100000000);
    cr_expect_str_eq(json_text(row_where(rows, "event", "user-time"), "estimated"), "true");
}
