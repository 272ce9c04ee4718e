/* export --format perfetto, as Perfetto's own trace processor reads it. */
#include "common/programs.h"

LIVE_SUITE(perfetto);

static const char *ask(const char *sql) {
    const char *folder = g_getenv("TRACE_PROCESSOR");
    if (!folder || !*folder)
        cr_skip_test("needs Perfetto's trace processor");
    need_program("node");
    return g_strchomp(succeed(own(child_run(ARGS("node", path_join(PROGRAM_SOURCES, "../browser/trace_query.js"),
                                                 folder, path_join(scratch, "trace"), sql))))
                          ->out);
}

static int64_t ask_number(const char *sql) {
    return g_ascii_strtoll(ask(text_of("select '' || (%s)", sql)), NULL, 10);
}

Test(perfetto, the_trace_processor_has_no_errors_and_the_same_totals) {
    succeed(RINGSIDE("run", "--", "sh", "-c",
                     text_of("%s 0.5; %s 0.5", path_workload("split"), path_workload("switcher"))));
    succeed(RINGSIDE("export", "--run", "last", "--format", "perfetto", "-o", path_join(scratch, "trace")));
    cr_expect_str_empty(ask("select name || ' ' || value from stats where severity != 'info' and value > 0"));

    json_object *sleeper = row_where(ROWS("sched", "--run", "last"), "comm", "sleeper");
    const char *slices = text_of("from sched join thread using (utid) where tid = %s", json_text(sleeper, "tid"));
    expect_near("slices", ask_number(text_of("select count(*) %s", slices)), json_int(sleeper, "switches"), 0, 1);
    expect_near("running time", ask_number(text_of("select sum(dur) %s", slices)), json_int(sleeper, "running_ns"),
                0.01, 0);
    int64_t samples =
        ask_number("select count(*) from perf_sample s join stack_profile_callsite c on c.id = s.callsite_id "
                   "join stack_profile_frame f on f.id = c.frame_id where f.name = 'burn_until'");
    cr_expect_gt(samples, 100, "%s", ask("select name from stack_profile_frame"));
    cr_expect_eq(samples,
                 json_int(row_where(ROWS("top", "--run", "last", "--inline"), "function", "burn_until"), "samples"));
}
