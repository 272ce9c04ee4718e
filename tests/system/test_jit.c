/* Names and code of JITs: a small one that does all that a JIT may do to its files, then Java and node. */
#include "programs.h"

SYSTEM_SUITE(jit);

static json_object *record_mode(const char *mode) {
    need_x86_64();
    compile("gcc", "jit.c", "jit");
    gint64 since_us = g_get_monotonic_time();
    record_jit(NULL, text_of("./jit %s", mode));
    cr_expect_lt(g_get_monotonic_time() - since_us, 10 * G_TIME_SPAN_SECOND);
    shell("rm -f jit-*.dump");
    return samples_of_run();
}

/* The share of a period's JIT samples that have `name`. The rest must have none. */
static double named_share(json_object *samples, const char *period, const char *name) {
    unsigned all = 0, named = 0;
    FOR_EACH_ROW(sample, samples) {
        const char *function = json_text(sample, "function");
        if (!g_str_equal(json_text(sample, "module"), "[jit]") || !strstr(stack_of(sample), period))
            continue;
        cr_assert(g_str_equal(function, name) || g_str_has_prefix(function, "[jit]+0x"), "%s", shown(sample));
        all++;
        named += g_str_equal(function, name);
    }
    cr_assert_gt(all, 200);
    return (double)named / all;
}

static void expect_both_periods(const char *mode, double least) {
    json_object *samples = record_mode(mode);
    cr_expect_geq(named_share(samples, ";first_period;main;", "first_code"), least);
    cr_expect_geq(named_share(samples, ";second_period;main;", "second_code"), least);
}

static bool lists(const char *function, const char *instruction) {
    FOR_EACH_ROW(row, ROWS("annotate", "--run", "last", function)) {
        if (g_str_has_prefix(json_text(row, "instruction"), instruction))
            return true;
    }
    return false;
}

static void expect_both_codes(void) {
    cr_expect(lists("first_code", "xor") && !lists("first_code", "imul"));
    cr_expect(lists("second_code", "imul") && !lists("second_code", "xor"));
}

Test(jit, map_reuses_an_address) {
    expect_both_periods("map", 0.8);
    expect_both_codes();
}

Test(jit, map_is_rewritten) {
    expect_both_periods("map-rewritten", 0.8);
}

Test(jit, map_is_replaced) {
    expect_both_periods("map-replaced", 0.8);
}

Test(jit, map_ends_in_half_a_line) {
    json_object *samples = record_mode("map-half-line");
    cr_expect_geq(named_share(samples, ";first_period;main;", "first_code"), 0.8);
    cr_expect_eq(named_share(samples, ";second_period;main;", "second_code"), 0);
}

Test(jit, dump_reuses_an_address) {
    expect_both_periods("dump", 1);
    expect_both_codes();
}

static void expect_no_names(const char *mode, const char *note) {
    cr_expect_eq(named_share(record_mode(mode), "_period;main;", ""), 0);
    json_object *result = QUERY("top", "--run", "last");
    cr_expect(has_note(result, note), "%s", shown(json_member(result, "quality")));
}

Test(jit, map_of_noise) {
    expect_no_names("map-noise", "no names");
}

Test(jit, map_is_enormous) {
    expect_no_names("map-enormous", "too large");
}

Test(jit, map_is_a_fifo) {
    expect_no_names("map-fifo", "no names");
}

Test(jit, dump_of_noise) {
    expect_no_names("dump-noise", "no names");
}

Test(jit, dump_is_enormous) {
    expect_no_names("dump-enormous", "malformed");
}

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
    cr_expect(lists(function, "xor"));
}

static void compile_java(void) {
    need_recording();
    need_program("javac");
    shell("javac -J-XX:TieredStopAtLevel=1 -d . \"$SOURCES/Hot.java\"");
}

Test(jit, java_is_named_and_keeps_the_users_options) {
    compile_java();
    g_setenv("JAVA_TOOL_OPTIONS", "-Dgreeting=kept -XX:-UsePerfData", TRUE);
    cr_expect(strstr(record_jit(ARGS("--jit"), "java Hot")->out, "\nkept\n"));
    expect_crunch("Hot\\.(crunch|main)", ";JavaMain;");
}

Test(jit, java_without_a_map_is_told_the_flag) {
    compile_java();
    g_unsetenv("JAVA_TOOL_OPTIONS");
    record_jit(NULL, "java -XX:-UsePerfData Hot");
    json_object *result = QUERY("top", "--run", "last");
    cr_expect(has_note(result, "run --jit") && has_note(result, "-XX:+DumpPerfMapAtExit"));
}

Test(jit, node_is_named_and_keeps_the_users_options) {
    need_program("node");
    g_setenv("NODE_OPTIONS", "--title=kept", TRUE);
    cr_expect(strstr(record_jit(ARGS("--jit"), "node \"$SOURCES/hot.js\"")->out, "\nkept\n"));
    expect_crunch("hot\\.js", ";node::Start;");
}

Test(jit, node_with_a_jitdump) {
    need_program("node");
    g_unsetenv("NODE_OPTIONS");
    record_jit(NULL, "node --perf-prof \"$SOURCES/hot.js\"");
    shell("rm jit-*.dump");
    expect_crunch("hot\\.js", ";node::Start;");
}

Test(jit, node_without_a_map_is_told_the_flag) {
    need_program("node");
    g_unsetenv("NODE_OPTIONS");
    record_jit(NULL, "node \"$SOURCES/hot.js\"");
    json_object *result = QUERY("top", "--run", "last");
    cr_expect(has_note(result, "run --jit") && has_note(result, "--perf-basic-prof"));
}
