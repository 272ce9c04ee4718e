/* run --results, with the real Google Benchmark and hyperfine. Their own files are the truth. */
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
