/* run --results, with the real Google Benchmark and hyperfine, and a harness that forks a JVM. */
#include <unistd.h>

#include "programs.h"

SYSTEM_SUITE(harnesses);

static json_object *score_in(json_object *result, const char *unit) {
    FOR_EACH_ROW(metric, json_member(result, "metrics")) {
        if (g_str_equal(json_text(metric, "kind"), "score") && g_str_equal(json_text(metric, "unit"), unit))
            return metric;
    }
    cr_assert_fail("no score in %s: %s", unit, shown(result));
    return NULL;
}

Test(harnesses, google_benchmark_gates_on_times_and_rates) {
    need_recording();
    if (access("/usr/include/benchmark/benchmark.h", R_OK) < 0)
        cr_skip_test("needs Google Benchmark");
    shell("c++ -O2 \"$SOURCES/scored.cpp\" -lbenchmark -pthread -o scored");
    for (const char *const *work = ARGS("10", "30"); *work; work++)
        record_shell(ARGS("--name", text_of("w%s", *work), "--results", path_join(scratch, "out.json")),
                     text_of("WORK=%s ./scored --benchmark_repetitions=8 --benchmark_out=out.json", *work));
    json_object *result = QUERY("compare", "w10", "w30");
    for (const char *const *unit = ARGS("ns", "items/s"); *unit; unit++) {
        cr_expect_str_eq(json_text(score_in(result, *unit), "verdict"), "regression");
        cr_expect_float_eq(json_double(score_in(result, *unit), "change"), 2, 1.2);
    }
    cr_expect(has_note(result, "failed or gave no number: broken"), "%s", shown(json_member(result, "quality")));
    cr_expect_eq(RINGSIDE("compare", "w10", "w30", "--fail-above", "5%")->status, 3);
    cr_expect_str_eq(json_text(QUERY("compare", "w30", "w10"), "verdict"), "improvement");
}

Test(harnesses, hyperfine_commands_match_across_their_paths) {
    need_recording();
    need_program("hyperfine");
    const char *file = path_join(scratch, "out.json");
    for (const char *const *time = ARGS("0.01", "0.05"); *time; time++)
        succeed(RINGSIDE("run", "--results", file, "--", "hyperfine", "-N", "--runs", "8", "--export-json", file,
                         text_of("sleep %s", *time)));
    json_object *result = QUERY("compare", "1", "2");
    cr_expect_str_eq(json_text(result, "verdict"), "regression");
    expect_near("the difference", (int64_t)json_double(score_in(result, "ns"), "delta"), 40000000, 0.2, 0);
}

Test(harnesses, rates_are_inverted_for_a_dashboard_of_one_direction) {
    need_recording();
    const char *file = write_file("go.txt", "BenchmarkA 1 50 MB/s\n");
    struct child *run = succeed(RINGSIDE("run", "--results", file, "--github-benchmark", "-", "--", "true"));
    json_object *entry = row_where(parsed(run->out), "name", "BenchmarkA (MB/s)");
    cr_expect(json_double(entry, "value") == 2e7 && g_str_equal(json_text(entry, "unit"), "ns/MB"), "%s", run->out);
    cr_expect_not_null(strstr(run->err, "did not write"), "%s", run->err);
}

Test(harnesses, malformed_file_is_named_and_the_run_is_kept) {
    need_recording();
    const char *file = path_join(scratch, "out.json");
    struct child *run = RINGSIDE("run", "--results", file, "--", "sh", "-c", "echo '{\"results\": [' >\"$0\"", file);
    cr_expect_eq(run->status, 125);
    cr_expect_not_null(strstr(run->err, text_of("%s: its JSON is cut short", file)), "%s", run->err);
    cr_expect_str_eq(json_text(json_item(ROWS("runs"), 0), "state"), "finished");
    cr_expect_eq(RINGSIDE("run", "--results", file, "--", "sh", "-c", "exit 7")->status, 7);
}

/* Each side is a script that writes Go's format to "$0". */
static struct child *gate_on(const char *base, const char *candidate) {
    need_recording();
    const char *file = path_join(scratch, "go.txt");
    return RINGSIDE("compare", "--json", "--repeat", "6", "--fail-above", "20%", "--results", file, "--", "sh", "-c",
                    base, file, ":::", "sh", "-c", candidate, file);
}

Test(harnesses, wall_time_is_gated_only_for_the_same_work) {
    const char *base = "echo BenchmarkA 10 100 ns/op >$0; sleep 0.01";
    struct child *gate = gate_on(base, "echo BenchmarkA 99 50 ns/op >$0; sleep 0.1");
    cr_expect(gate->status == 0 && g_str_equal(json_text(parsed(gate->out), "verdict"), "improvement"), "%s",
              gate->out);
    cr_expect_eq(gate_on(base, "echo BenchmarkA 10 100 ns/op >$0; sleep 0.1")->status, 3);
}

Test(harnesses, gate_does_not_pass_for_want_of_scores) {
    const char *base = "echo BenchmarkA 1 100 ns/op >$0; echo BenchmarkB 1 100 ns/op >>$0";
    for (const char *const *candidate =
             ARGS("echo BenchmarkA 2 100 ns/op >$0; echo --- FAIL: BenchmarkB >>$0", "echo BenchmarkC 1 900 ns/op >$0");
         *candidate; candidate++) {
        struct child *gate = gate_on(base, *candidate);
        cr_expect(gate->status == 1 && g_str_equal(json_text(parsed(gate->out), "verdict"), "inconclusive"), "%s: %s",
                  *candidate, gate->out);
    }
    cr_expect_eq(gate_on(base, ":")->status, 1);
    cr_expect_eq(gate_on(base, "echo BenchmarkA 2 100 ns/op >$0")->status, 0, "a benchmark may be removed");
}

Test(harnesses, appended_results_and_other_core_counts_still_compare) {
    struct child *gate = gate_on("echo BenchmarkA-8 1 100 ns/op >>$0", "echo BenchmarkA-4 2 150 ns/op >>$0");
    cr_expect_eq(gate->status, 3);
    cr_expect_float_eq(json_double(parsed(gate->out), "change"), 0.5, 1e-6);
}

Test(harnesses, forked_jvm_is_named_and_its_warm_up_left_out) {
    need_recording();
    need_program("javac");
    shell("javac -d . \"$SOURCES/Forker.java\"");
    struct child *run = record_jit(ARGS("--jit", "--delay", "2.3s"), "java -cp . Forker $(date +%s%3N)");
    unlink(text_of("/tmp/perf-%d.map", (int)printed_number(run, "fork ")));
    json_object *rows = ROWS("top", "--run", "last");
    cr_expect_not_null(strstr(json_text(json_item(rows, 0), "function"), "Forker.crunch"), "%s", shown(rows));
    cr_expect_null(strstr(json_object_to_json_string(rows), "warmUp"));
}
