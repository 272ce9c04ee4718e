/* compare, and its files for CI, on runs that differ in a known way. */
#include "common/simulated.h"

SUITE(compare);

#define COMPARE(...) RINGSIDE("compare", __VA_ARGS__)

static json_object *compare_repeats(int iterations, void (*base)(struct script *, int),
                                    void (*candidate)(struct script *, int)) {
    struct script *script = begin_script();
    simulate_repeats(script, "base", iterations, base);
    simulate_repeats(script, "candidate", iterations, candidate);
    end_script(script);
    return QUERY("compare", "base", "candidate");
}

static void plain(struct script *script, int index) {
    run_quarters(script, 20 + index % 3);
}

static void slower(struct script *script, int index) {
    run_quarters(script, 80 + index % 3);
}

static json_object *metric(json_object *result, const char *name) {
    return row_where(json_member(result, "metrics"), "name", name);
}

Test(compare, the_function_that_grew_is_first_and_the_gate_fails_only_above_its_limit) {
    simulate_comparison("", 12, 60);
    json_object *result = QUERY("compare", "base", "candidate"), *rows = json_member(result, "rows"),
                *first = json_item(rows, 0);
    cr_expect_str_eq(json_text(result, "verdict"), "regression");
    cr_expect_float_eq(json_double(result, "change"), 60.0 / 101, 0.001);
    cr_expect(json_double(result, "low") > 0.58 && json_double(result, "high") < 0.61, "%s", shown(result));
    cr_expect_str_eq(json_text(first, "function"), "validate");
    expect_int(json_int(first, "base_ns"), MS(21));
    expect_int(json_int(first, "delta_ns"), MS(60));
    cr_expect(json_int(first, "significant") && json_int(first, "low_ns") > 0);
    cr_expect_eq(count_where(rows, "significant", "true"), 1);
    cr_expect(json_int(metric(result, "CPU time"), "significant"));

    cr_expect_str_eq(json_text(QUERY("compare", "candidate", "base"), "verdict"), "improvement");
    cr_expect_eq(COMPARE("base", "candidate", "--fail-above", "2%")->status, 3);
    cr_expect_eq(COMPARE("candidate", "base", "--fail-above", "2%")->status, 0);
    cr_expect_eq(COMPARE("base", "candidate", "--fail-above", "100%")->status, 0);
    cr_expect_eq(COMPARE("base", "candidate")->status, 0);
}

Test(compare, the_same_work_is_no_change) {
    json_object *result = compare_repeats(12, plain, plain);
    cr_expect_str_eq(json_text(result, "verdict"), "no change");
    cr_expect_eq(count_where(json_member(result, "rows"), "significant", "true"), 0);
}

static void named(struct script *script, int index) {
    struct script_thread *thread = script_spawn(script, path_workload("quarters"), 0);
    script_compute(thread, MS(100 + index % 3), STACK("main", "decode"));
    script_exit(thread);
}

static void stripped(struct script *script, int index) {
    run_stripped(script, path_workload("quarters"), "decode", 100 + index % 3);
}

Test(compare, stripping_a_program_makes_no_culprit) {
    json_object *result = compare_repeats(6, named, stripped);
    cr_expect(has_note(result, "as if stripped") &&
                  count_where(json_member(result, "rows"), "significant", "true") == 0,
              "%s", shown(result));
}

static void disturbed_once(struct script *script, int index) {
    struct script_thread *thread = script_spawn(script, path_workload("quarters"), 0);
    if (index == 1)
        run_neighbour(script, 300);
    script_compute(thread, MS(100 + index % 3), STACK("main", "decode"));
    script_exit(thread);
}

Test(compare, disturbed_iteration_is_shown_and_left_out) {
    struct script *script = begin_script();
    simulate_repeats(script, "base", 6, named);
    script_set_period(script, MS(2));
    simulate_repeats(script, "candidate", 6, disturbed_once);
    end_script(script);
    json_object *result = QUERY("compare", "base", "candidate"), *candidate = json_member(result, "candidate");
    json_object *second = json_item(json_member(candidate, "iterations"), 1);
    cr_expect(json_int(second, "left_out") && json_int(candidate, "used") == 5, "%s", shown(candidate));
    cr_expect_str_eq(json_text(second, "cause"), "preempted by mangled");
    cr_expect_str_eq(json_text(result, "verdict"), "no change");
    cr_expect(has_note(result, "differ in freq_hz"));
    cr_expect_not_null(strstr(COMPARE("base", "candidate")->out, "iteration 2 is disturbed and left out"));
}

static void padded(struct script *script, int index) {
    run_atomics(script, 200 + index % 3, 256);
}

static void adjacent(struct script *script, int index) {
    run_atomics(script, 200 + index % 3, 8);
}

static void sleepy(struct script *script, int index) {
    struct script_thread *thread = script_spawn(script, path_workload("quarters"), 0);
    script_compute(thread, MS(50), STACK("main", "decode"));
    script_sleep(thread, MS(100));
    script_compute(thread, MS(50 + index % 3), STACK("main", "decode"));
    script_exit(thread);
}

Test(compare, new_contention_and_blocking_are_named) {
    json_object *line = row_where(json_member(compare_repeats(6, padded, adjacent), "metrics"), "kind", "contention");
    cr_expect(json_double(line, "base") == 0 && json_double(line, "candidate") == 402e6, "%s", shown(line));
    cr_expect_float_eq(json_double(metric(compare_repeats(6, named, sleepy), "blocked"), "delta"), 100e6, 1);
}

Test(compare, command_that_failed_is_never_an_improvement) {
    struct script *script = begin_script();
    simulate_repeats(script, "good", 4, slower);
    doc_set_int(doc_at(doc_get(simulate_repeats(script, "bad", 1, plain), "iterations"), 0), "exit_code", 1);
    end_script(script);
    struct child *gate = COMPARE("good", "bad", "--fail-above", "2%");
    cr_expect(gate->status == 1 && strstr(gate->out, "inconclusive"), "%s%s", gate->out, gate->err);
    expect_refusal(COMPARE("good", "absent"), 1, "there is no run 'absent'");
    expect_refusal(COMPARE("good"), 2, "name two runs");
    expect_refusal(COMPARE("--repeat", "5", "good", "good"), 2, "--repeat is for comparing commands");
}

Test(compare, files_for_ci_hold_the_figures_and_keep_names_as_text) {
    const char *name = "a|b <script>&\"@team `x`", *junit = path_join(scratch, "junit.xml");
    const char *github = path_join(scratch, "github.json"), *bencher = path_join(scratch, "bencher.json");
    simulate_comparison(name, 6, 60);
    struct child *gate = COMPARE("--name", name, "--markdown", "--junit", junit, "--github-benchmark", github,
                                 "--bencher", bencher, "--bencher-v1", path_join(scratch, "v1.json"), "--fail-above",
                                 "2%", text_of("%sbase", name), text_of("%scandidate", name));
    cr_expect_eq(gate->status, 3);
    cr_expect(g_str_has_prefix(gate->out, "### regression: wall time +") && strstr(gate->out, "\n| wall time | "), "%s",
              gate->out);
    cr_expect(strstr(gate->out, "a\\|b \\<script\\>\\&\"@&#8203;team \\`x\\`"), "%s", gate->out);
    json_object *entry = json_item(parsed(read_file(github)), 0),
                *latency = json_member(json_member(parsed(read_file(bencher)), name), "latency");
    cr_expect_str_eq(json_text(entry, "unit"), "ns");
    expect_near("the dashboard's value", (int64_t)json_double(entry, "value"), MS(161), 0.0001, 0);
    cr_expect(json_double(latency, "value") == json_double(entry, "value") &&
              json_double(latency, "lower_value") < json_double(latency, "upper_value"));
    json_object *variant = json_item(json_member(parsed(read_file(path_join(scratch, "v1.json"))), name), 0);
    cr_expect(json_object_equal(json_member(json_member(variant, "measures"), "latency"), latency));
    need_program("xmllint");
    const char *failed =
        succeed(own(child_run(ARGS("xmllint", "--xpath", "string(//testcase[failure]/@classname)", junit))))->out;
    cr_expect(g_str_has_prefix(failed, name), "%s", failed);
}
