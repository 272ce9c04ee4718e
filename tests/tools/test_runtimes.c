/* Names and code of Java, Python and node. */
#include <unistd.h>

#include "base/clock.h"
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

#define AS_NOBODY "setpriv --reuid=65534 --regid=65534 --clear-groups "
#define PYTHON "/usr/bin/python3"

static void compile_java(void) {
    need_program("javac");
    need_x86_64();
    g_unsetenv("JAVA_TOOL_OPTIONS");
    shell("javac -J-XX:TieredStopAtLevel=1 -d . \"$SOURCES/Calls.java\"; chmod -R a+rX .");
}

static void need_python(void) {
    need_program(PYTHON);
    need_x86_64();
    if (own(child_run(ARGS(PYTHON, "-c", "import sys; sys.exit(not 11 <= sys.version_info[1] <= 13)")))->status != 0)
        cr_skip_test("needs Python 3.11 to 3.13");
    shell("cp \"$SOURCES/calls.py\" .; chmod -R a+rX .");
}

/* In Calls.java and calls.py, `work` calls NAME1, which calls NAME2, and so on. No stack may mix two such names, and
 * one that is whole and named has every level. Returns whether it is. */
static bool check_calls(json_object *sample) {
    static GRegex *level;
    level =
        level
            ?: g_regex_new("[.;](dispatch|inherit|raise|copy|loop|left|right|produce|sort|pack)(\\d)(?=;)", 0, 0, NULL);
    const char *stack = stack_of(sample), *name = NULL;
    bool is_whole = !json_int(sample, "truncated") && !strstr(stack, "] unknown;") && !strstr(stack, "[jit]");
    int last = 0;
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(level, stack, 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *word = g_match_info_fetch(match, 1), *digit = g_match_info_fetch(match, 2);
        if ((name && !g_str_equal(name, word)) || (is_whole && name && *digit - '0' != last - 1))
            cr_assert_fail("a wrong or missing frame in %s", stack);
        name = g_intern_string(word);
        last = *digit - '0';
    }
    if (is_whole && name && (last != 1 || !strstr(stack, "work;")))
        cr_assert_fail("a missing caller in %s", stack);
    return is_whole;
}

/* Of the samples in `work` or in Java's generated code, so many percent are whole and named. */
static void expect_calls(json_object *samples, size_t percent) {
    size_t all = 0, whole = 0;
    const char *example = "";
    FOR_EACH_ROW(sample, samples) {
        const char *stack = stack_of(sample);
        if (!strstr(stack, ";work;") && !strstr(stack, ";Calls") && !strstr(stack, ";[java]") &&
            !g_str_has_prefix(stack, ";[jit]") && !g_str_has_prefix(stack, ";[stub]"))
            continue;
        bool is_whole = check_calls(sample);
        all++;
        whole += is_whole;
        example = is_whole ? example : stack;
    }
    cr_expect(all > 200 && whole * 100 >= all * percent, "%zu of %zu are whole and named; not %s", whole, all, example);
}

static void expect_line(json_object *rows, const char *function, const char *source, const char *label) {
    int64_t line = marked_line(source, label);
    FOR_EACH_ROW(row, rows)
    if (g_str_equal(json_text(row, "function"), function) && json_int(row, "line") == line &&
        g_str_has_suffix(json_text(row, "file"), source))
        return;
    cr_assert_fail("no line %d of %s in %s", (int)line, function, shown(rows));
}

Test(runtimes, java_needs_no_flag) {
    compile_java();
    record_shell(NULL, "exec java Calls 1.2");
    json_object *samples = samples_of_run(), *result = QUERY("top", "--run", "last", "--limit", "0");
    expect_calls(samples, 97);
    cr_expect_eq(count_where(json_member(result, "rows"), "function", "Calls.loop1"), 1, "one row for all tiers");
    cr_expect_str_eq(json_text(row_where(json_member(result, "rows"), "function", "Calls$$Lambda.run"), "module"),
                     "[java]");
    cr_expect_not(has_note(result, "JIT frames"));
}

Test(runtimes, java_in_the_interpreter_and_in_the_first_compiler) {
    compile_java();
    for (const char *const *flag = ARGS("-Xint", "-XX:TieredStopAtLevel=1"); *flag; flag++) {
        record_shell(NULL, text_of("exec java %s Calls 1.2", *flag));
        expect_calls(samples_of_run(), 97);
    }
}

Test(runtimes, java_has_no_wrong_name_where_classes_take_each_others_memory) {
    compile_java();
    record_shell(NULL, "exec java Calls 3 unload");
    expect_calls(samples_of_run(), 70);
}

Test(runtimes, java_has_exact_lines_with_jit_and_keeps_the_users_options) {
    compile_java();
    g_setenv("JAVA_TOOL_OPTIONS", "-XX:+PrintCommandLineFlags -XX:-UsePerfData", TRUE);
    const char *flags = record_and_expect_no_map("java Calls 1")->out;
    cr_expect(strstr(flags, "-XX:-UsePerfData") && !strstr(flags, "PreserveFramePointer"), "%s", flags);
    json_object *rows = ROWS("top", "--run", "last", "--by", "line", "--inline", "--limit", "0");
    expect_line(rows, "Calls.loop2", "Calls.java", "loop2");
    expect_line(rows, "Calls.loop1", "Calls.java", "loop1");
}

/* Runs a command as another user and as process 1 of a container, starts the daemon, and kills the command. */
static json_object *samples_of_older_process(const char *command, const char *function) {
    need_program("setpriv");
    need_namespaces("-pmf");
    const char *script = text_of(
        "cd '%s'; exec unshare -pmf --kill-child --mount-proc " AS_NOBODY "--pdeathsig KILL %s", scratch, command);
    struct child *process = own(child_start(ARGS("sh", "-c", script), NULL));
    cr_assert(child_await_message(process, "working"), "%s", process->err);
    const char *pid = g_strstrip(shell(text_of("cat /proc/%d/task/%d/children", process->pid, process->pid))->out);
    struct child *daemon = start_daemon(ARGS("--freq", "999"));
    for (gint64 since = g_get_monotonic_time();
         json_int(json_find(ROWS("top", "--pid", pid, "--limit", "0"), "function", function), "total_ns") <
         400 * NS_PER_MS;)
        cr_assert(keep_waiting(since));
    child_stop(process, SIGKILL);
    stop_daemon(daemon);
    return ROWS("events", "--pid", pid, "--type", "sample");
}

Test(runtimes, java_that_is_older_than_the_daemon_in_a_container_and_killed) {
    compile_java();
    expect_calls(samples_of_older_process("java -XX:-UsePerfData Calls 100", "Calls.work"), 97);
}

Test(runtimes, java_without_privileges) {
    compile_java();
    need_program("setpriv");
    if (!g_str_equal(read_file("/proc/sys/kernel/perf_event_paranoid"), "2\n"))
        cr_skip_test("needs kernel.perf_event_paranoid at 2");
    if (g_file_test("/proc/sys/kernel/yama", G_FILE_TEST_EXISTS) &&
        *read_file("/proc/sys/kernel/yama/ptrace_scope") != '0')
        cr_skip_test("needs kernel.yama.ptrace_scope at 0");
    shell(text_of("cp '%s' '%s' .; chmod 777 .", path_ringside(), path_ringsided()));
    shell(AS_NOBODY "./ringside run --store store -- java -XX:-UsePerfData Calls 1.2");
    expect_calls(ROWS("events", "--run", "1", "--type", "sample"), 90);
}

Test(runtimes, python_has_functions_and_lines_among_native_frames) {
    need_python();
    record_shell(NULL, "exec " PYTHON " calls.py 1.2 exec");
    json_object *samples = samples_of_run(), *lines = ROWS("top", "--run", "last", "--by", "line", "--limit", "0");
    expect_calls(samples, 80); /* what `exec` compiles is freed before it can be read */
    expect_line(lines, "loop2", "calls.py", "loop2");
    expect_line(lines, "loop1", "calls.py", "loop1");
    size_t packing = 0;
    FOR_EACH_ROW(sample, samples)
    packing +=
        g_regex_match_simple(";deflate;.*;Größe.pack1;work;descend;main;<module>;.*;_start;$", stack_of(sample), 0, 0);
    cr_expect_gt(packing, 0);
}

Test(runtimes, python_in_threads_and_after_a_fork) {
    need_python();
    record_shell(NULL, "exec " PYTHON " calls.py 1.2 fork threads");
    expect_calls(samples_of_run(), 97);
}

Test(runtimes, python_that_is_too_deep_keeps_its_inner_frames) {
    need_python();
    record_shell(NULL, "exec " PYTHON " calls.py 1 deep");
    json_object *samples = samples_of_run();
    expect_calls(samples, 0);
    FOR_EACH_ROW(sample, samples)
    if (strstr(stack_of(sample), ";work;"))
        cr_assert(json_int(sample, "truncated") && g_str_has_suffix(stack_of(sample), ";descend;"), "%s",
                  shown(sample));
}

Test(runtimes, python_that_is_older_than_the_daemon_in_a_container_and_killed) {
    need_python();
    expect_calls(samples_of_older_process(PYTHON " calls.py 100", "work"), 97);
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
