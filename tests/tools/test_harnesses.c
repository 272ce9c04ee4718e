/* run --results, with the real Google Benchmark, Go and hyperfine, and a stand-in for JMH. */
#include <math.h>
#include <unistd.h>

#include "common/programs.h"

LIVE_SUITE(harnesses);

static json_object *score_in(json_object *result, const char *unit) {
    FOR_EACH_ROW(metric, json_member(result, "metrics")) {
        if (g_str_equal(json_text(metric, "kind"), "score") && g_str_equal(json_text(metric, "unit"), unit))
            return metric;
    }
    cr_assert_fail("no score in %s: %s", unit, shown(result));
    return NULL;
}

/* Of the rows that have `key`. Under 8 values, `compare` trims none. */
static double geometric_mean(json_object *rows, const char *key) {
    double sum = 0, count = 0;
    FOR_EACH_ROW(row, rows) {
        json_object *value = key ? json_member(row, key) : row;
        if (!value || json_member(row, "aggregate_name") || json_member(row, "error_occurred"))
            continue;
        sum += log(json_object_get_double(value));
        count++;
    }
    cr_assert_eq(count, 6);
    return exp(sum / count);
}

static void expect_change(json_object *score, const char *better, double slowdown) {
    cr_expect_str_eq(json_text(score, "better"), better);
    cr_expect(json_int(score, "gated"));
    cr_expect_float_eq(1 + json_double(score, "change"), slowdown, slowdown / 1000, "%f: %s", slowdown, shown(score));
}

Test(harnesses, google_benchmark_gives_times_and_rates) {
    if (access("/usr/include/benchmark/benchmark.h", R_OK) < 0)
        cr_skip_test("needs Google Benchmark");
    shell("c++ -O2 \"$SOURCES/scored.cpp\" -lbenchmark -pthread -o scored");
    const char *file = path_join(scratch, "out.json");
    json_object *rows[2];
    for (int side = 0; side < 2; side++) {
        record_shell(ARGS("--results", file),
                     text_of("WORK=%d ./scored --benchmark_repetitions=6 --benchmark_out=out.json", 1 + 2 * side));
        rows[side] = json_member(parsed(read_file(file)), "benchmarks");
    }
    json_object *result = QUERY("compare", "1", "2");
    expect_change(score_in(result, "ns"), "lower",
                  geometric_mean(rows[1], "real_time") / geometric_mean(rows[0], "real_time"));
    expect_change(score_in(result, "items/s"), "higher",
                  geometric_mean(rows[0], "items_per_second") / geometric_mean(rows[1], "items_per_second"));
    cr_expect(has_note(result, "failed or gave no number: broken"), "%s", shown(json_member(result, "quality")));
    cr_expect_not_null(strstr(json_text(result, "incomplete"), "'summed/iterations:10' has only aggregates"), "%s",
                       shown(result));
}

Test(harnesses, hyperfine_commands_match_across_their_paths) {
    need_program("hyperfine");
    const char *file = path_join(scratch, "out.json");
    double seconds[2];
    for (int side = 0; side < 2; side++) {
        succeed(RINGSIDE("run", "--results", file, "--", "hyperfine", "-N", "--runs", "6", "--export-json", file,
                         side ? "sleep 0.03" : "sleep 0.01"));
        seconds[side] =
            geometric_mean(json_member(json_item(json_member(parsed(read_file(file)), "results"), 0), "times"), NULL);
    }
    json_object *score = score_in(QUERY("compare", "1", "2"), "ns");
    expect_change(score, "lower", seconds[1] / seconds[0]);
    expect_near("the base", (int64_t)json_double(score, "base"), (int64_t)(seconds[0] * 1e9), 0.001, 0);
}

/* Records a program of tests/programs twice. Its functions are PREFIXprepare, PREFIXsteady and PREFIXculprit. */
static void expect_phases(const char *command, const char *prefix) {
    for (int side = 0; side < 2; side++)
        record_shell(ARGS("--results", path_join(scratch, "out")), text_of("export SLOW=%d; %s", side, command));
    const char *prepare = text_of("%sprepare", prefix), *culprit = text_of("%sculprit", prefix);
    json_object *measured = QUERY("top", "--run", "2");
    cr_assert_eq(count_where(json_member(measured, "rows"), "function", prepare), 0, "%s", shown(measured));
    cr_expect_eq(count_where(ROWS("top", "--run", "2", "--whole-run"), "function", prepare), 1);
    cr_expect_eq(count_where(ROWS("top", "--run", "2", "--phase", "second"), "function", culprit), 0);
    json_object *result = QUERY("compare", "1", "2"),
                *row = row_where(json_member(result, "rows"), "function", culprit);
    cr_expect(strstr(json_text(row, "benchmark"), "first") && json_double(row, "base_per_op") == 0 &&
                  json_double(row, "delta_per_op") > 0,
              "%s", shown(result));
}

Test(harnesses, google_benchmarks_are_phases_without_their_setup) {
    if (access("/usr/include/benchmark/benchmark.h", R_OK) < 0)
        cr_skip_test("needs Google Benchmark");
    shell("c++ -O1 \"$SOURCES/phased.cpp\" -lbenchmark -pthread -o phased");
    expect_phases("./phased --benchmark_out=out", "");
    expect_int(json_int(QUERY("stat", "--run", "2", "--phase", "first"), "ops"), 2000);
}

Test(harnesses, untimed_work_and_the_next_benchmarks_counts_are_in_no_operation) {
    if (access("/usr/include/benchmark/benchmark.h", R_OK) < 0)
        cr_skip_test("needs Google Benchmark");
    need_x86_64();
    shell("c++ -O1 \"$SOURCES/untimed.cpp\" -lbenchmark -pthread -o untimed");
    record_shell(ARGS("--results", path_join(scratch, "out")), "./untimed --benchmark_out=out");
    json_object *rows = ROWS("top", "--run", "1", "--phase", "cleans_up");
    cr_expect_gt(json_double(row_where(rows, "function", "timed"), "share"), 0.9, "%s", shown(rows));
    json_object *result = QUERY("stat", "--run", "1", "--phase", "pauses");
    cr_expect(has_note(result, "pauses: no operations") && !json_object_object_get(result, "ops"), "%s", shown(result));
    rows = ROWS("stat", "--run", "1", "--phase", "faults");
    expect_near("faults in 100 operations",
                (int64_t)(100 * json_double(row_where(rows, "event", "page-faults"), "per_op")), 1000, 0.15, 0);
}

Test(harnesses, go_benchmarks_are_phases_unless_their_output_is_held_back) {
    need_program("go");
    shell("GOCACHE=$PWD/cache go test -vet=off -c -o phased \"$SOURCES/phased_test.go\"");
    expect_phases("./phased -test.bench . -test.benchtime 3000x | tee out", "command-line-arguments.");
    expect_int(json_int(QUERY("stat", "--run", "2", "--phase", "first"), "ops"), 3000);
    record_shell(ARGS("--results", path_join(scratch, "copy")), "cp out copy");
    json_object *result = QUERY("stat", "--run", "3");
    cr_expect(has_note(result, "did not reach the file as they were measured") &&
                  !json_length(json_member(result, "phases")),
              "%s", shown(result));
}

Test(harnesses, jmh_benchmarks_are_phases_without_their_warm_up) {
    need_program("javac");
    need_x86_64();
    shell("javac -d . \"$SOURCES/Phased.java\"");
    expect_phases("java -cp . bench.jmh_generated.Phased", "bench.jmh_generated.Phased.");
}
