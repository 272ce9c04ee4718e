/* How compare runs and records two commands. What it concludes is tested on simulated runs. */
#include "common/programs.h"

LIVE_SUITE(compare);

#define COMPARE(...) RINGSIDE("compare", __VA_ARGS__)

Test(compare, commands_take_turns_and_are_compared_as_their_runs_are) {
    const char *log = path_join(scratch, "log"), *page = path_join(scratch, "page.html"),
               *script = "printf $1 >>\"$2\"; echo noise; exec \"$0\" 0.02";
    struct child *gate = COMPARE("--json", "--name", "q", "--html", page, "--max-repeat", "6", "--fail-above", "2%",
                                 "--", "sh", "-c", script, path_workload("quarters"), "a", log, ":::", "sh", "-c",
                                 script, path_workload("quarters_far_slower"), "b", log);
    json_object *result = parsed(gate->out), *stored = QUERY("compare", "q-base", "q-candidate");
    cr_expect_eq(gate->status,
                 json_int(result, "gate_failed")      ? 3
                 : json_member(result, "gate_reason") ? 5
                                                      : 0,
                 "%s%s", gate->out, gate->err);
    cr_expect(json_int(result, "paired") && json_int(stored, "paired"));
    cr_expect(json_object_equal(json_member(result, "rows"), json_member(stored, "rows")));
    cr_expect_gt(json_int(row_where(json_member(result, "rows"), "function", "validate"), "base_ns"), 0);
    const char *order = read_file(log);
    cr_expect(g_regex_match_simple("^(ab|ba)(abba|baab){3}$", order, 0, 0), "%s", order);
    cr_expect_eq(count_where(ROWS("top", "--run", "q-base", "--by", "module"), "module", "quarters_far_slower"), 0);
    cr_expect_not_null(strstr(read_file(page), "q-candidate"));
}

/* Each side writes its score, which `script` works out from the number of the execution, $n. It is in bytes,
 * since the host's noise widens the interval of a time. */
static json_object *gate_on_scores(const char *max_repeat, const char *base, const char *candidate, int status) {
    const char *file = path_join(scratch, "go.txt");
    const char *script = "echo >>$1; n=$(wc -l <$1); echo BenchmarkA $n $(($2)) B/op >$0";
    shell("rm -f a b");
    struct child *gate = COMPARE("--json", "--repeat", "3", "--max-repeat", max_repeat, "--fail-above", "100%",
                                 "--results", file, "--", "sh", "-c", script, file, path_join(scratch, "a"), base,
                                 ":::", "sh", "-c", script, file, path_join(scratch, "b"), candidate);
    cr_expect_eq(gate->status, status, "%s%s", gate->out, gate->err);
    return parsed(gate->out);
}

static size_t rounds_of(json_object *result) {
    return json_length(json_member(json_member(result, "candidate"), "iterations"));
}

Test(compare, an_undecided_gate_adds_rounds_until_it_is_decided_or_has_too_many) {
    const char *varying = "n % 2 ? 10000 : 100000";
    cr_expect_eq(rounds_of(gate_on_scores("7", "27500", varying, 5)), 7);
    json_object *result = gate_on_scores("200", "1000", varying, 3);
    cr_expect(rounds_of(result) > 3 && rounds_of(result) < 200, "%zu", rounds_of(result));
    cr_expect_eq(json_double(QUERY("compare", "base", "candidate"), "low"), json_double(result, "low"));
    expect_refusal(COMPARE("--max-repeat", "9", "--", "true", ":::", "true"), 2, "goes with --fail-above");
    expect_refusal(COMPARE("--repeat", "9", "--max-repeat", "8", "--fail-above", "2%", "--", "true", ":::", "true"), 2,
                   "less than");
}

Test(compare, command_that_fails_is_an_error) {
    expect_refusal(COMPARE("--", "true", ":::", "false"), 1, "the candidate's command exited with 1");
    expect_refusal(COMPARE("--junit", "/nonexistent/x", "--", "true", ":::", "true"), 1, "--junit: cannot write");
}

Test(compare, runs_take_their_tags_from_the_ci_system) {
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
