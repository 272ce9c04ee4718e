/* top --quickfix, as vim reads it. */
#include "common/simulated.h"

SUITE(quickfix);

/* Each entry of vim's list, as "VALID FILE LINE". */
static const char *read_with_vim(const char *rows) {
    need_program("vim");
    write_file("rows", rows);
    write_file("list.vim", "cgetfile rows\ncall writefile(map(getqflist(), "
                           "{_, e -> e.valid . ' ' . bufname(e.bufnr) . ' ' . e.lnum}), 'list')\nqall!\n");
    return shell("vim -Nu NONE -i NONE -es -S list.vim; cat list")->out;
}

static void simulate_spinner(const char *file, const char *function) {
    need_program("gcc");
    write_file("spin.c",
               text_of("void spin(void) __asm__(\"\\\"%s\\\"\");\nint main(void) { spin(); }\n#line 70 \"%s\"\n"
                       "void spin(void) { for (volatile int i = 0; i < 200000000; i++); }\n",
                       function, file));
    shell("gcc -g -o spin spin.c");
    struct one_run recording = begin_one_run("spin");
    struct script_thread *thread = script_spawn(recording.script, path_join(scratch, "spin"), 0);
    script_compute(thread, MS(100), STACK("main", function));
    script_exit(thread);
    end_one_run(recording);
}

Test(quickfix, vim_goes_to_the_hottest_line) {
    simulate_spinner("/src/a b.c", "spin");
    const char *list = read_with_vim(succeed(RINGSIDE("top", "--run", "last", "--quickfix"))->out);
    cr_expect(g_str_has_prefix(list, "1 /src/a b.c 70\n"), "%s", list);
    cr_expect_null(strstr(list, "\n0 "), "%s", list);
}

Test(quickfix, hostile_names_stay_one_row_and_name_no_other_place) {
    simulate_spinner("/src/a\\n\\033[2J\\\"b\\\" 5: c:9:.c", "f:1:2: g(3): h");
    const char *rows = succeed(RINGSIDE("top", "--run", "last", "--by", "line", "--quickfix", "--limit", "1"))->out;
    cr_expect_str_eq(read_with_vim(rows), "1 /src/a\\x0a\\x1b[2J\\x22b\\x22 5: c\\x3a9:.c 70\n");
}

Test(quickfix, misuse_is_refused) {
    expect_refusal(RINGSIDE("top", "--quickfix", "--by", "thread"), 2, "needs 'line'");
    expect_refusal(RINGSIDE("top", "--quickfix", "--csv"), 2, "exclude each other");
}
