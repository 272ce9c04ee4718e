/* How compare runs and records two commands. What it concludes is tested on simulated runs. */
#include "common/programs.h"

LIVE_SUITE(compare);

#define COMPARE(...) RINGSIDE("compare", __VA_ARGS__)

Test(compare, commands_take_turns_and_are_compared_as_their_runs_are) {
    const char *log = path_join(scratch, "log"), *page = path_join(scratch, "page.html"),
               *script = "printf $1 >>\"$2\"; echo noise; exec \"$0\" 0.02";
    struct child *gate = COMPARE("--json", "--name", "q", "--html", page, "--repeat", "6", "--fail-above", "2%", "--",
                                 "sh", "-c", script, path_workload("quarters"), "a", log, ":::", "sh", "-c", script,
                                 path_workload("quarters_far_slower"), "b", log);
    json_object *result = parsed(gate->out), *stored = QUERY("compare", "q-base", "q-candidate");
    cr_expect_eq(gate->status, json_int(result, "gate_failed") ? 3 : 0, "%s%s", gate->out, gate->err);
    cr_expect(json_int(result, "paired") && json_int(stored, "paired"));
    cr_expect(json_object_equal(json_member(result, "rows"), json_member(stored, "rows")));
    cr_expect_gt(json_int(row_where(json_member(result, "rows"), "function", "validate"), "base_ns"), 0);
    const char *order = read_file(log);
    cr_expect(g_regex_match_simple("^(ab|ba)(abba|baab){3}$", order, 0, 0), "%s", order);
    cr_expect_eq(count_where(ROWS("top", "--run", "q-base", "--by", "module"), "module", "quarters_far_slower"), 0);
    cr_expect_not_null(strstr(read_file(page), "q-candidate"));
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
