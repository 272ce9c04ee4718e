/* Names and code of a small JIT that does all that a JIT may do to its files. */
#include "common/programs.h"

LIVE_SUITE(jit);

static json_object *record_mode(const char *mode) {
    need_x86_64();
    compile("gcc", "jit.c", "jit");
    record_jit(NULL, text_of("./jit %s", mode));
    cr_expect_lt(bytes_read(), READ_BYTES_MAX, "%jd bytes were read", (intmax_t)bytes_read());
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

static void expect_both_codes(void) {
    cr_expect(lists_instruction("first_code", "xor") && !lists_instruction("first_code", "imul"));
    cr_expect(lists_instruction("second_code", "imul") && !lists_instruction("second_code", "xor"));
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
