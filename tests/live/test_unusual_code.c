/* Stacks through code without unwind rows, trampolines, 32-bit programs and code that has been moved. */
#include "common/programs.h"

LIVE_SUITE(unusual_code);

static json_object *record_ways(const char *compiler, const char *ways) {
    compile(compiler, "unusual.c", "unusual");
    record_shell(NULL, text_of("exec ./unusual %s", ways));
    return samples_of_run();
}

Test(unusual_code, assembly_without_rows_keeps_its_callers) {
    need_x86_64();
    json_object *samples = record_ways("gcc", "realigned spilled undescribed");
    expect_stacks(samples, ";undescribed;", ";undescribed;caller;outer;main;", 50);
    expect_stacks(samples, ";realigned;", ";realigned;caller;outer;main;", 50);
    expect_stacks(samples, ";frameless;", ";frameless;spilled;caller;outer;main;", 50);
}

Test(unusual_code, frame_pointers_skip_no_caller_in_silence) {
    need_x86_64();
    json_object *samples = record_ways("gcc -fno-omit-frame-pointer", "frameless obscure wrong");
    expect_stacks(samples, ";frameless;", ";frameless;caller;outer;main;", 50);
    cr_expect_gt(count_where(samples, "function", "obscure"), 50);
    FOR_EACH_ROW(sample, samples) {
        bool is_hard = strstr(stack_of(sample), ";obscure;") || strstr(stack_of(sample), ";misleading;");
        cr_assert(!is_hard || json_int(sample, "truncated") || strstr(stack_of(sample), ";caller;outer;main;"), "%s",
                  stack_of(sample));
    }
}

Test(unusual_code, rows_only_in_debug_frame) {
    compile("gcc -g -gz -fno-asynchronous-unwind-tables", "hot.c", "program");
    record_shell(NULL, "exec ./program 0.2");
    expect_hot("hot_spot", "program");
}

Test(unusual_code, trampolines_are_named_by_their_first_byte) {
    need_x86_64();
    json_object *samples = record_ways("gcc -static", "signal fiber");
    expect_stacks(samples, ";handler;", ";handler;__restore_rt;", 50);
    expect_stacks(samples, ";fiber;", ";fiber;__start_context;", 50);
}

Test(unusual_code, stacks_under_musl_are_whole) {
    need_x86_64();
    for (const char *const *compiler = ARGS("musl-gcc", "musl-gcc -static"); *compiler; compiler++) {
        json_object *samples = record_ways(*compiler, "signal thread");
        expect_stacks(samples, ";leaf;handler;", ";outer;main;", 50);
        expect_stacks(samples, ";leaf;thread;", ";leaf;thread;", 50);
    }
}

Test(unusual_code, code_moved_to_other_memory_keeps_its_names) {
    expect_stacks(record_ways("gcc", "moved"), ";leaf;", ";leaf;outer;main;", 50);
    expect_stacks(record_ways("gcc", "moved-to-file"), ";leaf;", ";leaf;outer;main;", 50);
}

Test(unusual_code, a_32_bit_program_has_stacks_and_lines) {
    need_x86_64();
    compile("gcc -m32 -nostdlib -static -fno-pie -g -gz", "narrow.c", "narrow");
    struct child *run = RINGSIDE("run", "--", path_join(scratch, "narrow"));
    if (run->status >= 126)
        cr_skip_test("needs a kernel that runs 32-bit programs");
    expect_stacks(samples_of_run(), ";hot;", ";inner;hot;outer;begin;", 20);
    expect_stacks(samples_of_run(), "_sys_getrandom;", ";ask_kernel", 10);
    row_of_line(ROWS("top", "--run", "last", "--by", "line"), "narrow.c", "loop");
}

Test(unusual_code, inlined_names_in_a_dwz_file_beside_the_binary) {
    need_program("dwz");
    compile("gcc -g", "unusual.c", "unusual");
    shell("mkdir bin; cp unusual bin/p; cp unusual bin/q; cd bin; dwz -m shared.debug p q");
    record_shell(NULL, "exec bin/p thread");
    expect_stacks(samples_of_run(), ";leaf;", ";spin_inline;leaf;thread;", 50);
}
