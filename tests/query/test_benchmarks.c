/* Queries of runs whose phases are a harness's benchmarks. Like a harness, these run slower code fewer times. */
#include "common/service.h"
#include "common/simulated.h"

SUITE(benchmarks);

/* After a warm-up in encode, an operation of BenchmarkRead is 6 us in decode and `validate_us` in validate, for 480 ms.
 * One of BenchmarkWrite is 1 us in transform and 1 us in validate, for 160 ms. Go adds `suffix` to both names. */
static void simulate_harness(const char *name, int iterations, int validate_us, const char *suffix) {
    struct script *script = begin_script();
    struct script_run *run = script_begin_run(script, name);
    int op_us = 6 + validate_us, ops = 480000 / op_us;
    for (int i = 0; i < iterations; i++) {
        script_begin_iteration(run);
        struct script_thread *thread = script_spawn(script, path_workload("quarters"), 0);
        script_compute(thread, MS(100), STACK("main", "encode"));
        for (int slice = 0; slice < 8; slice++) {
            script_compute(thread, MS(60 * 6 / op_us), STACK("main", "decode"));
            script_compute(thread, MS(60 * validate_us / op_us), STACK("main", "validate"));
        }
        for (int slice = 0; slice < 8; slice++) {
            script_compute(thread, MS(10), STACK("main", "transform"));
            script_compute(thread, MS(10), STACK("main", "validate"));
        }
        script_compute(thread, MS(10), STACK("main", "encode"));
        script_exit(thread);
        json_object *harness = parsed(text_of(
            "{\"marks\": {\"harness\": \"go\", \"names\": [\"BenchmarkRead%1$s\", \"BenchmarkWrite%1$s\"], \"phases\": "
            "[[1, 100000001, %2$d, 0], [2, 580000001, 80000, 0], [0, 740000001]], \"ops\": [[1, %2$d], [2, 80000]]},"
            "\"scores\": [{\"name\": \"BenchmarkRead%1$s\", \"unit\": \"ns\", \"better\": \"lower\", \"harness\": "
            "\"go\", "
            "\"work\": %2$d, \"values\": [%3$d]}, {\"name\": \"BenchmarkWrite%1$s\", \"unit\": \"ns\", \"better\": "
            "\"lower\", \"harness\": \"go\", \"work\": 80000, \"values\": [2000]}]}",
            suffix, ops, 1000 * op_us));
        DOC_SHARE(script_end_iteration(run), harness, "marks", "scores");
    }
    end_script(script);
}

static bool has_warmup(json_object *result) {
    return count_where(json_member(result, "rows"), "function", "encode") > 0;
}

Test(benchmarks, warm_up_is_left_out_unless_it_is_asked_for) {
    simulate_harness("it", 1, 4, "");
    json_object *measured = QUERY("top", "--run", "it");
    cr_expect(!has_warmup(measured) && has_note(measured, "--whole-run"), "%s", shown(measured));
    cr_expect_null(strstr(succeed(RINGSIDE("export", "--format", "folded", "--run", "it"))->out, "encode"));
    cr_expect(has_warmup(QUERY("top", "--run", "it", "--whole-run")));
    expect_int(json_sum(ROWS("top", "--run", "it", "--phase", "Write"), "samples"), 160);
    expect_refusal(RINGSIDE("top", "--run", "it", "--phase", "Bench"), 1, "several phases");

    const char *file = path_join(scratch, "saved");
    succeed(RINGSIDE("save", "--run", "it", "-o", file));
    store = file;
    cr_expect(!has_warmup(QUERY("top")) && has_warmup(QUERY("top", "--whole-run")));
}

Test(benchmarks, stat_is_per_operation_of_each_and_never_of_all) {
    simulate_harness("it", 2, 4, "");
    json_object *result = QUERY("stat", "--run", "it");
    json_object *read = row_where(json_member(result, "benchmarks"), "name", "BenchmarkRead");
    cr_expect_float_eq(json_double(row_where(json_member(read, "rows"), "event", "task-clock"), "per_op"), 10000, 1);
    cr_expect(!json_member(result, "ops") && !json_member(QUERY("stat", "--run", "it", "--whole-run"), "ops"));
    json_object *rows = ROWS("stat", "--run", "it", "--phase", "Write");
    cr_expect_float_eq(json_double(row_where(rows, "event", "task-clock"), "per_op"), 2000, 1);
}

static void expect_culprit(json_object *result, const char *benchmark) {
    json_object *rows = json_member(result, "rows"), *first = json_item(rows, 0);
    cr_assert(count_where(rows, "significant", "true") == 1 && !has_warmup(result), "%s", shown(result));
    cr_expect_str_eq(json_text(first, "function"), "validate");
    cr_expect_str_eq(json_text(first, "benchmark"), benchmark);
    cr_expect_float_eq(json_double(first, "base_per_op"), 4000, 1);
    cr_expect_float_eq(json_double(first, "delta_per_op"), 20000, 1);
    expect_near("for the base's operations", json_int(first, "delta_ns"), MS(960), 0.001, 0);
    cr_expect_float_eq(json_double(row_where(rows, "function", "decode"), "delta_per_op"), 0, 1);
}

Test(benchmarks, compare_leads_with_the_culprit) {
    simulate_harness("base", 1, 4, "-2");
    simulate_harness("once", 1, 24, "-8");
    simulate_harness("often", 4, 24, "-2");
    expect_culprit(QUERY("compare", "base", "once"), "BenchmarkRead-8");
    expect_culprit(QUERY("compare", "base", "often"), "BenchmarkRead-2");
    expect_culprit(QUERY("compare", "base", "often", "--phase", "Read"), "BenchmarkRead-2");
    const char *text = succeed(RINGSIDE("compare", "base", "often"))->out;
    cr_expect(strstr(text, "rise is in validate: +20") && strstr(text, "Per operation of BenchmarkRead-2:"), "%s",
              text);
}

Test(benchmarks, runs_without_phases_or_detail_give_no_functions) {
    simulate_harness("base", 1, 4, "");
    simulate_harness("candidate", 1, 24, "");
    simulate_split("plain", 1);
    json_object *result = QUERY("compare", "base", "plain");
    cr_expect(!json_length(json_member(result, "rows")) && has_note(result, "only the base has a phase"), "%s",
              shown(result));
    succeed(RINGSIDE("compact"));
    delete_rings();
    expect_culprit(QUERY("compare", "base", "candidate"), "BenchmarkRead");
    shell("rm store/runs/*.bundle");
    result = QUERY("compare", "base", "candidate");
    cr_expect(!json_length(json_member(result, "rows")) && has_note(result, "a summary cannot give functions"), "%s",
              shown(result));
    result = QUERY("top", "--run", "base");
    cr_expect(has_warmup(result) && has_note(result, "includes the harness's warm-up"), "%s", shown(result));
}

Test(benchmarks, trend_blames_the_culprit_and_no_other) {
    for (int i = 0; i < 14; i++)
        simulate_harness("nightly", 1, i < 8 ? 4 : 24, "");
    succeed(RINGSIDE("compact"));
    json_object *rows = ROWS("trend", "nightly"), *step = json_item(rows, 0);
    cr_assert_eq(json_length(rows), 1, "%s", shown(rows));
    cr_expect_str_eq(json_text(step, "metric"), "BenchmarkRead");
    cr_expect_str_eq(json_text(step, "function"), "validate");
    cr_expect_eq(json_length(json_member(step, "functions")), 1, "%s", shown(step));
}
