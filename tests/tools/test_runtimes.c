/* Names and code of Java and node. */
#include <unistd.h>

#include "common/programs.h"

LIVE_SUITE(runtimes);

/* Most of the JIT's time is in "crunch", or in a caller that has it inlined, and that code can be listed. */
static void expect_crunch(const char *pattern, const char *root) {
    json_object *rows = ROWS("top", "--run", "last"), *hottest = row_where(rows, "module", "[jit]");
    const char *function = json_text(hottest, "function");
    cr_assert(g_regex_match_simple(pattern, function, 0, 0), "%s", shown(rows));
    size_t all = 0, named = 0, rooted = 0;
    FOR_EACH_ROW(sample, samples_of_run()) {
        if (!g_str_equal(json_text(sample, "module"), "[jit]"))
            continue;
        all++;
        named += !g_str_has_prefix(json_text(sample, "function"), "[jit]+0x");
        rooted += strstr(stack_of(sample), root) != NULL;
    }
    cr_expect(all > 200 && named > all * 9 / 10 && rooted > all * 9 / 10, "%zu named, %zu rooted of %zu", named, rooted,
              all);
    need_x86_64();
    cr_expect(lists_instruction(function, "xor"));
}

static struct child *record_and_expect_no_map(const char *command) {
    struct child *run = record_shell(ARGS("--jit"), text_of("echo pid $$; exec %s", command));
    cr_expect_neq(unlink(text_of("/tmp/perf-%d.map", (int)printed_number(run, "pid "))), 0);
    return run;
}

static void compile_java(void) {
    need_program("javac");
    shell("javac -J-XX:TieredStopAtLevel=1 -d . \"$SOURCES/Hot.java\"");
}

Test(runtimes, java_is_named_and_keeps_the_users_options) {
    compile_java();
    g_setenv("JAVA_TOOL_OPTIONS", "-Dgreeting=kept -XX:-UsePerfData", TRUE);
    cr_expect(strstr(record_and_expect_no_map("java Hot")->out, "\nkept\n"));
    expect_crunch("Hot\\.(crunch|main)", ";JavaMain;");
}

Test(runtimes, java_without_a_map_is_told_the_flag) {
    compile_java();
    g_unsetenv("JAVA_TOOL_OPTIONS");
    record_jit(NULL, "java -XX:-UsePerfData Hot");
    json_object *result = QUERY("top", "--run", "last");
    cr_expect(has_note(result, "run --jit") && has_note(result, "-XX:+DumpPerfMapAtExit"));
}

Test(runtimes, node_is_named_and_keeps_the_users_options) {
    need_program("node");
    g_setenv("NODE_OPTIONS", "--title=kept", TRUE);
    shell("mkdir elsewhere");
    cr_expect(strstr(record_and_expect_no_map("env -C elsewhere node \"$SOURCES/hot.js\"")->out, "\nkept\n"));
    cr_expect_str_eq(shell("ls elsewhere")->out, "");
    expect_crunch("hot\\.js", ";node::Start;");
}

Test(runtimes, node_with_a_jitdump) {
    need_program("node");
    g_unsetenv("NODE_OPTIONS");
    record_jit(NULL, "node --perf-prof \"$SOURCES/hot.js\"");
    shell("rm jit-*.dump");
    expect_crunch("hot\\.js", ";node::Start;");
}

Test(runtimes, node_without_a_map_is_told_the_flag) {
    need_program("node");
    g_unsetenv("NODE_OPTIONS");
    record_jit(NULL, "node \"$SOURCES/hot.js\"");
    json_object *result = QUERY("top", "--run", "last");
    cr_expect(has_note(result, "run --jit") && has_note(result, "--perf-basic-prof"));
}

Test(runtimes, functions_of_node_match_wherever_the_script_lies) {
    need_program("node");
    shell("mkdir a b; cp \"$SOURCES/hot.js\" a; cp a/hot.js b");
    record_jit(ARGS("--jit", "--name", "a"), "node a/hot.js");
    record_jit(ARGS("--jit", "--name", "b"), "node b/hot.js");
    json_object *crunch = row_where(ROWS("compare", "a", "b"), "function", "JS:crunch hot.js");
    cr_expect(json_int(crunch, "base_ns") > 0 && json_int(crunch, "candidate_ns") > 0, "%s", shown(crunch));
}

Test(runtimes, a_map_that_the_user_asked_for_stays) {
    need_program("node");
    struct child *run = record_shell(ARGS("--jit"), "echo pid $$; exec node --perf-basic-prof -e 0");
    cr_expect_eq(unlink(text_of("/tmp/perf-%d.map", (int)printed_number(run, "pid "))), 0);
}
