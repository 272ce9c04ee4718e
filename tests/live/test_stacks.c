/* Whole stacks without frame pointers, and a mark on those that are not. */
#include "common/programs.h"

LIVE_SUITE(stacks);

static json_object *record_shape(const char *compiler, const char *shape) {
    compile(compiler, "shapes.c", "shapes");
    record_shell(NULL, text_of("exec ./shapes %s", shape));
    return samples_of_run();
}

Test(stacks, leaf_in_the_vdso) {
    json_object *samples = record_shape("gcc", "vdso");
    expect_stacks(samples, ";read_clock;", ";read_clock;main;", 100);
    cr_expect_gt(count_where(samples, "module", "[vdso]"), 50);
    FOR_EACH_ROW(sample, samples) {
        if (g_str_equal(json_text(sample, "module"), "[vdso]"))
            cr_assert(strstr(stack_of(sample), ";main;"), "%s", stack_of(sample));
    }
}

Test(stacks, signal_handler) {
    json_object *samples = record_shape("gcc", "signal");
    expect_stacks(samples, ";leaf;", ";leaf;handler;", 100);
    expect_stacks(samples, ";leaf;", ";interrupted;main;", 100);
}

Test(stacks, recursion_300_deep) {
    g_autoptr(GString) whole = g_string_new(";leaf;");
    for (int i = 0; i < 300; i++)
        g_string_append(whole, "recurse;");
    expect_stacks(record_shape("gcc", "recursion"), ";leaf;", g_string_append(whole, "main;")->str, 100);
    json_object *rows = ROWS("top", "--run", "last");
    cr_expect_leq(json_int(row_where(rows, "function", "recurse"), "total_ns"), json_sum(rows, "self_ns"));
}

Test(stacks, frame_larger_than_the_copy_is_marked_and_counted) {
    start_daemon(ARGS("--stack-size", "16K"));
    int64_t marked = 0;
    FOR_EACH_ROW(sample, record_shape("gcc", "big-frame")) {
        marked += json_int(sample, "truncated");
        if (strstr(stack_of(sample), ";leaf;"))
            cr_assert(json_int(sample, "truncated") && g_str_has_suffix(stack_of(sample), ";leaf;big_frame;"), "%s",
                      shown(sample));
    }
    cr_expect_gt(marked, 100);
    cr_expect_eq(json_int(json_member(QUERY("top", "--run", "last"), "quality"), "truncated_stacks"), marked);
}

Test(stacks, frame_pointers_go_on_where_the_copy_ends) {
    size_t count = 0;
    FOR_EACH_ROW(sample, record_shape("gcc -fno-omit-frame-pointer", "big-frame")) {
        if (!g_str_equal(json_text(sample, "function"), "leaf"))
            continue;
        cr_assert(strstr(stack_of(sample), ";leaf;big_frame;main;"), "%s", stack_of(sample));
        count++;
    }
    cr_expect_gt(count, 100);
}

Test(stacks, larger_copy_holds_the_large_frame) {
    start_daemon(ARGS("--stack-size", "64K"));
    expect_stacks(record_shape("gcc", "big-frame"), ";leaf;", ";leaf;big_frame;main;", 100);
}

Test(stacks, the_copy_grows_for_a_program_that_needs_it) {
    start_daemon(NULL);
    record_shape("gcc", "big-frame");
    record_shell(NULL, "exec ./shapes big-frame");
    expect_stacks(samples_of_run(), ";leaf;", ";leaf;big_frame;main;", 100);
}

static void expect_stubs(const char *linker, const char *flags) {
    need_x86_64();
    need_program(text_of("ld.%s", linker));
    compile(text_of("gcc -fno-builtin -fuse-ld=%s %s", linker, flags), "shapes.c", "shapes");
    record_shell(ARGS("--freq", "4999"), "exec ./shapes plt");
    expect_stacks(samples_of_run(), ";labs@plt;", ";labs@plt;call_library;main;", 5);
}

Test(stacks, plt_stub_of_bfd) {
    expect_stubs("bfd", "");
}

Test(stacks, plt_stub_with_branch_tracking) {
    expect_stubs("bfd", "-fcf-protection -Wl,-z,ibtplt");
}

Test(stacks, plt_stub_of_lld) {
    expect_stubs("lld", "");
}

Test(stacks, plt_stub_of_mold) {
    expect_stubs("mold", "");
}
