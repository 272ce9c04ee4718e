/* Lines, inlined functions, the call graph and annotate, against programs whose hot lines are known. */
#include <inttypes.h>

#include "common/programs.h"

LIVE_SUITE(lines);

#define TOP(...) ROWS("top", "--run", "last", __VA_ARGS__)

static struct child *record_lines_of_gcc(void) {
    return record_program("gcc -g", "lines.c");
}

static void expect_ms(json_object *row, const char *key, int64_t truth_ms) {
    expect_near(shown(row), json_int(row, key) / 1000000, truth_ms, 0.3, 20);
}

static void expect_lines(void) {
    json_object *rows = TOP("--by", "line"), *inner = row_of_line(rows, "lines.c", "inner");
    cr_expect_eq(inner, json_item(rows, 0));
    cr_expect_str_eq(json_text(inner, "function"), "inner");
    expect_ms(inner, "self_ns", 300);
    expect_ms(row_of_line(rows, "lines.c", "middle"), "total_ns", 300);
    expect_ms(row_of_line(rows, "lines.c", "heavy"), "total_ns", 300);
    expect_ms(row_of_line(rows, "lines.c", "shared"), "self_ns", 200);
    expect_ms(row_of_line(rows, "lines.c", "scan"), "self_ns", 0);
    expect_ms(row_of_line(TOP("--by", "line", "--own-code"), "lines.c", "scan"), "self_ns", 150);

    rows = TOP("--by", "function");
    cr_expect(json_int(row_where(rows, "function", "inner"), "inlined"));
    cr_expect_not(json_int(row_where(rows, "function", "heavy"), "inlined"));
    expect_ms(row_where(rows, "function", "inner"), "total_ns", 300);
    expect_ms(row_where(rows, "function", "heavy"), "self_ns", 300);
    rows = TOP("--inline");
    expect_ms(row_where(rows, "function", "inner"), "self_ns", 300);
    expect_ms(row_where(rows, "function", "heavy"), "self_ns", 0);
    expect_stacks(samples_of_run(), ";inner;", ";inner;middle;heavy;main;", 100);
    rows = TOP("--no-inline");
    cr_expect_eq(count_where(rows, "function", "inner"), 0);
    expect_ms(row_where(rows, "function", "heavy"), "self_ns", 300);
}

Test(lines, gcc) {
    record_once("lines", record_lines_of_gcc);
    expect_lines();
}

Test(lines, gcc_with_dwarf_4_and_lto) {
    record_program("gcc -gdwarf-4 -flto", "lines.c");
    expect_lines();
}

Test(lines, split_dwarf_is_archived) {
    compile("gcc -g -gsplit-dwarf", "lines.c", "program");
    record_shell(NULL, "exec ./program");
    shell("mkdir kept; mv program *.dwo kept");
    expect_lines();
    shell("rm store/objects/*.splitdebug");
    cr_expect_eq(count_where(TOP("--by", "function"), "function", "inner"), 0);
    row_where(TOP("--debug-dir", path_join(scratch, "kept")), "function", "inner");
}

Test(lines, clang) {
    record_program("clang -g", "lines.c");
    expect_lines();
}

Test(lines, binary_without_debug_information_says_how_to_get_lines) {
    compile("gcc", "hot.c", "hot");
    record_shell(NULL, "exec ./hot 0.15");
    json_object *result = QUERY("top", "--run", "last", "--by", "line");
    cr_expect_str_eq(json_text(json_item(json_member(result, "rows"), 0), "function"), "hot_spot");
    cr_expect(has_note(result, "build it with -g"));
}

Test(lines, text_is_grouped_by_host_process_and_thread) {
    record_once("lines", record_lines_of_gcc);
    const char *text = succeed(RINGSIDE("top", "--run", "last", "--by", "thread,line"))->out, *at = text;
    const char *inner = text_of("lines.c:%" PRId64 " ", marked_line("lines.c", "inner")),
               *shared = text_of("lines.c:%" PRId64 " ", marked_line("lines.c", "shared"));
    for (const char *const *part = ARGS("host ", "\n  process ", "\n    thread ", " program: ", inner, shared,
                                        "\n    thread ", " helper: ", shared);
         *part; part++) {
        at = strstr(at, *part);
        cr_assert_not_null(at, "'%s' is missing or out of order in:\n%s", *part, text);
    }
}

Test(lines, callers_and_callees) {
    record_once("lines", record_lines_of_gcc);
    json_object *callers = TOP("--callers", "shared"), *callees = TOP("--callees", "main");
    cr_expect_eq(json_length(callers), 2, "%s", shown(callers));
    expect_ms(row_where(callers, "function", "main"), "total_ns", 150);
    expect_ms(row_where(callers, "function", "light"), "total_ns", 50);
    expect_ms(row_where(callees, "function", "heavy"), "total_ns", 300);
    expect_ms(row_where(callees, "function", "shared"), "total_ns", 150);
    cr_expect_eq(count_where(callees, "function", "inner"), 0);
    cr_expect(row_of_line(TOP("--callers", "inner", "--by", "line"), "lines.c", "middle"));
    cr_expect(strstr(succeed(RINGSIDE("top", "--run", "last", "--callers", "shared"))->out, "Callers of shared"));
    expect_refusal(RINGSIDE("top", "--run", "last", "--callers", "no_such_thing"), 1, "inner");
    expect_refusal(RINGSIDE("top", "--callers", "main", "--callees", "main"), 2, "exclude");
}

Test(lines, annotate_works_from_the_store_alone) {
    need_x86_64();
    record_once("lines", record_lines_of_gcc);
    json_object *result = QUERY("annotate", "--run", "last", "heavy"), *rows = json_member(result, "rows");
    cr_expect_not(has_note(result, "newer"));
    cr_expect_eq(count_where(rows, "instruction", ""), 0);
    cr_expect_eq(json_sum(rows, "samples"), json_int(row_where(TOP("--no-inline"), "function", "heavy"), "samples"));
    expect_lines_of_addr2line(rows);
    double inner_share = 0;
    FOR_EACH_ROW(row, rows) {
        if (strstr(json_text(row, "source"), "line: inner") && g_str_equal(json_text(row, "inlined_function"), "inner"))
            inner_share += json_double(row, "share");
    }
    cr_expect(inner_share > 0.95 && inner_share < 1.01, "%f", inner_share);
    const char *text = succeed(RINGSIDE("annotate", "--run", "last", "inner"))->out;
    const char *source = strstr(text, "mix(1, 300000);");
    cr_expect(source && strstr(source, "xor"), "%s", text);
    cr_expect(strstr(succeed(RINGSIDE("annotate", "--run", "last", "main"))->out, "<heavy>"));
}

Test(lines, annotate_leaves_out_newer_or_missing_source) {
    shell("cp \"$SOURCES/hot.c\" .; gcc -O2 -g -I\"$SOURCES\" hot.c -o hot");
    record_shell(NULL, "exec ./hot 0.15");
    cr_expect_not(has_note(QUERY("annotate", "--run", "last", "hot_spot"), "hot.c"));
    shell("sed -i 's/.*/edited/' hot.c");
    cr_expect(has_note(QUERY("annotate", "--run", "last", "hot_spot"), "hot.c is newer than the build"));
    cr_expect_null(strstr(succeed(RINGSIDE("annotate", "--run", "last", "hot_spot"))->out, "edited"));
    cr_expect_not_null(
        strstr(succeed(RINGSIDE("annotate", "--run", "last", "--newer-source", "hot_spot"))->out, "edited"));
    struct child *text = succeed(RINGSIDE("annotate", "--run", "last", "hot_spot"));
    cr_expect(strstr(text->out, "newer") || strstr(text->err, "newer"));
    shell("rm hot.c");
    json_object *result = QUERY("annotate", "--run", "last", "hot_spot");
    cr_expect(has_note(result, "hot.c cannot be read"));
    cr_expect_gt(json_sum(json_member(result, "rows"), "samples"), 50);
}
