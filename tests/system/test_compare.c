/* compare, and its files for CI, on programs that differ in a known way. */
#include "programs.h"

SYSTEM_SUITE(compare);

#define COMPARE(...) RINGSIDE("compare", __VA_ARGS__)

Test(compare, commands_take_turns_and_the_function_that_grew_is_first) {
    need_recording();
    const char *log = path_join(scratch, "log"), *script = "printf $1 >>\"$2\"; echo noise; exec \"$0\" 0.1";
    struct child *gate =
        COMPARE("--json", "--repeat", "12", "--fail-above", "2%", "--", "sh", "-c", script, path_workload("quarters"),
                "a", log, ":::", "sh", "-c", script, path_workload("quarters_far_slower"), "b", log);
    cr_expect_eq(gate->status, 3, "%s%s", gate->out, gate->err);
    json_object *result = parsed(gate->out), *first = json_item(json_member(result, "rows"), 0);
    cr_expect_str_eq(json_text(result, "verdict"), "regression");
    cr_expect(json_double(result, "low") > 0 && json_double(result, "change") > 0.3 &&
                  json_double(result, "change") < 0.9,
              "%s", gate->out);
    cr_expect_str_eq(json_text(first, "function"), "validate");
    cr_expect(json_int(first, "significant") && json_int(first, "low_ns") > 0 && json_int(first, "base_ns") > 0);
    cr_expect(json_int(row_where(json_member(result, "metrics"), "name", "CPU time"), "significant"));
    const char *order = read_file(log);
    cr_expect(g_regex_match_simple("^(ab|ba)(abba|baab){6}$", order, 0, 0), "%s", order);
    cr_expect_eq(count_where(ROWS("top", "--run", "base", "--by", "module"), "module", "quarters_far_slower"), 0);

    cr_expect_str_eq(json_text(QUERY("compare", "candidate", "base"), "verdict"), "improvement");
    cr_expect_eq(COMPARE("candidate", "base", "--fail-above", "2%")->status, 0);
    cr_expect_eq(COMPARE("base", "candidate", "--fail-above", "100%")->status, 0);
    cr_expect_eq(COMPARE("base", "candidate")->status, 0);
}

Test(compare, stripping_or_moving_a_program_makes_no_culprit) {
    need_recording();
    need_program("strip");
    shell(text_of("strip -o stripped '%s'; mkdir a b; cp \"$SOURCES/hot.js\" a; cp a/hot.js b",
                  path_workload("quarters")));
    json_object *result = parsed(succeed(COMPARE("--json", "--repeat", "5", "--", path_workload("quarters"), "0.1",
                                                 ":::", path_join(scratch, "stripped"), "0.1"))
                                     ->out);
    cr_expect(has_note(result, "as if stripped") &&
                  count_where(json_member(result, "rows"), "significant", "true") == 0,
              "%s", shown(result));
    need_program("node");
    record_jit(ARGS("--jit", "--name", "a"), "node a/hot.js");
    record_jit(ARGS("--jit", "--name", "b"), "node b/hot.js");
    json_object *crunch = row_where(ROWS("compare", "a", "b"), "function", "JS:crunch hot.js");
    cr_expect(json_int(crunch, "base_ns") > 0 && json_int(crunch, "candidate_ns") > 0, "%s", shown(crunch));
}

Test(compare, too_few_iterations_are_inconclusive) {
    record("quarters", "0.05");
    record("quarters_far_slower", "0.05");
    json_object *result = QUERY("compare", "quarters", "quarters_far_slower");
    cr_expect_str_eq(json_text(result, "verdict"), "inconclusive");
    cr_expect_eq(json_int(result, "iterations_needed"), 4);
    struct child *gate = succeed(COMPARE("quarters", "quarters_far_slower", "--fail-above", "2%"));
    cr_expect(strstr(gate->out, "at least 4 iterations") && strstr(gate->err, "inconclusive"), "%s%s", gate->out,
              gate->err);
}

Test(compare, disturbed_iteration_is_shown_and_left_out) {
    start_daemon(NULL);
    succeed(RINGSIDE("run", "--name", "a", "--repeat", "6", "--", path_workload("quarters"), "0.1"));
    const char *script =
        "echo >>\"$1\"; if [ $(wc -l <\"$1\") = 2 ]; then echo second >&2; exec \"$0\" 0.6; fi; exec \"$0\" 0.1";
    struct child *run = own(ringside_start(store, ARGS("run", "--name", "b", "--repeat", "6", "--freq", "499", "--",
                                                       "taskset", "-c", cpu_name(0), "sh", "-c", script,
                                                       path_workload("quarters"), path_join(scratch, "count"))));
    cr_assert(child_await_message(run, "second"));
    succeed(own(child_run(ARGS("taskset", "-c", cpu_name(0), path_workload("mangled"), "0.3"))));
    succeed(run);
    json_object *result = QUERY("compare", "a", "b"), *candidate = json_member(result, "candidate");
    json_object *second = json_item(json_member(candidate, "iterations"), 1);
    cr_expect(json_int(second, "left_out") && json_int(candidate, "used") >= 4, "%s", shown(candidate));
    cr_expect_str_eq(json_text(second, "cause"), "preempted by mangled");
    cr_expect(has_note(result, "differ in freq_hz"));
    cr_expect_not_null(strstr(COMPARE("a", "b")->out, "iteration 2 is disturbed and left out"));
}

Test(compare, new_contention_and_blocking_are_named) {
    need_recording();
    need_two_cpus();
    need_x86_64();
    json_object *result =
        parsed(succeed(COMPARE("--json", "--repeat", "5", "--warmup", "0", "--", path_workload("p_atomic"), "0.2",
                               "pad", ":::", path_workload("p_atomic"), "0.2"))
                   ->out);
    json_object *line = row_where(json_member(result, "metrics"), "kind", "contention");
    cr_expect(json_double(line, "base") == 0 && json_double(line, "candidate") > 50e6, "%s", shown(line));
    result = parsed(succeed(COMPARE("--json", "--repeat", "6", "--", "sleep", "0.01", ":::", "sleep", "0.11"))->out);
    expect_near("blocked", (int64_t)json_double(row_where(json_member(result, "metrics"), "name", "blocked"), "delta"),
                100000000, 0.1, 0);
}

Test(compare, command_that_fails_is_never_an_improvement) {
    need_recording();
    expect_refusal(COMPARE("--", "true", ":::", "false"), 1, "the candidate's command exited with 1");
    succeed(RINGSIDE("run", "--name", "good", "--repeat", "4", "--", "sleep", "0.02"));
    RINGSIDE("run", "--name", "bad", "--repeat", "4", "--", "false");
    struct child *gate = COMPARE("good", "bad", "--fail-above", "2%");
    cr_expect(gate->status == 1 && strstr(gate->out, "inconclusive"), "%s%s", gate->out, gate->err);
    expect_refusal(COMPARE("good", "absent"), 1, "there is no run 'absent'");
    expect_refusal(COMPARE("good"), 2, "name two runs");
    expect_refusal(COMPARE("--repeat", "5", "good", "good"), 2, "--repeat is for comparing commands");
    expect_refusal(COMPARE("--junit", "/nonexistent/x", "--", "true", ":::", "true"), 1, "--junit: cannot write");
}

Test(compare, files_for_ci_hold_the_figures_and_keep_names_as_text) {
    need_recording();
    const char *name = "a|b <script>&\"@team `x`", *junit = path_join(scratch, "junit.xml");
    const char *github = path_join(scratch, "github.json"), *bencher = path_join(scratch, "bencher.json");
    struct child *gate =
        COMPARE("--name", name, "--markdown", "--junit", junit, "--github-benchmark", github, "--bencher", bencher,
                "--fail-above", "2%", "--repeat", "6", "--", "sleep", "0.01", ":::", "sleep", "0.1");
    cr_expect_eq(gate->status, 3);
    cr_expect(g_str_has_prefix(gate->out, "### regression: wall time +") && strstr(gate->out, "\n| wall time | "), "%s",
              gate->out);
    cr_expect(strstr(gate->out, "a\\|b \\<script\\>\\&\"@&#8203;team \\`x\\`"), "%s", gate->out);
    json_object *entry = json_item(parsed(read_file(github)), 0),
                *latency = json_member(json_member(parsed(read_file(bencher)), name), "latency");
    cr_expect_str_eq(json_text(entry, "unit"), "ns");
    expect_near("the dashboard's value", (int64_t)json_double(entry, "value"), 105000000, 0.15, 0);
    cr_expect(json_double(latency, "value") == json_double(entry, "value") &&
              json_double(latency, "lower_value") < json_double(latency, "upper_value"));
    need_program("xmllint");
    const char *failed =
        succeed(own(child_run(ARGS("xmllint", "--xpath", "string(//testcase[failure]/@classname)", junit))))->out;
    cr_expect(g_str_has_prefix(failed, name), "%s", failed);
}

Test(compare, runs_take_their_tags_from_the_ci_system) {
    need_recording();
    static const char *const systems[][3] = {{"GITHUB_SHA=c1", "GITHUB_HEAD_REF=fix", "GITHUB_RUN_ID=7"},
                                             {"CI_COMMIT_SHA=c1", "CI_COMMIT_REF_NAME=fix", "CI_JOB_ID=7"},
                                             {"GIT_COMMIT=c1", "BRANCH_NAME=fix", "BUILD_ID=7"}};
    for (size_t i = 0; i < G_N_ELEMENTS(systems); i++) {
        succeed(own(child_run(ARGS("env", systems[i][0], systems[i][1], systems[i][2], path_ringside(), "run",
                                   "--store", store, "--tag", i ? "a=b" : "job=mine", "true"))));
        json_object *tags = json_member(json_item(ROWS("runs"), 0), "tags");
        cr_expect_str_eq(
            text_of("%s %s %s", json_text(tags, "commit"), json_text(tags, "branch"), json_text(tags, "job")),
            i ? "c1 fix 7" : "c1 fix mine");
    }
}
