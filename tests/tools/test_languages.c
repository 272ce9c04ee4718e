/* Names, lines and stacks of C++, of Rust, and of a server as Debian builds it. */
#include "common/programs.h"

LIVE_SUITE(languages);

#define TOP(...) ROWS("top", "--run", "last", __VA_ARGS__)

static void expect_orders(const char *compiler, const char *source, const char *rank) {
    record_program(compiler, source);
    json_object *rows = TOP("--by", "function");
    cr_expect_gt(json_double(row_where(rows, "function", rank), "total_share"), 0.2);
    FOR_EACH_ROW(row, rows) {
        const char *name = json_text(row, "function");
        cr_expect_not(g_regex_match_simple("^_[ZR][A-Z]|::h[0-9a-f]{16}|\\$LT\\$", name, 0, 0), "%s is mangled", name);
    }
    json_object *own_lines = TOP("--by", "line", "--own-code"), *sort = row_of_line(own_lines, source, "sort");
    cr_expect_eq(sort, json_item(own_lines, 0), "%s", shown(own_lines));
    cr_expect_gt(json_double(sort, "share"), 0.9 * json_double(row_where(rows, "function", rank), "total_share"));
    cr_expect_lt(json_double(row_of_line(TOP("--by", "line"), source, "sort"), "share"), 0.05);
    cr_expect_str_eq(json_text(json_item(TOP("--own-code"), 0), "function"), rank);
    expect_lines_of_addr2line(ROWS("annotate", "--run", "last", "rank"));
}

static void expect_whole_orders(const char *compiler, const char *source) {
    compile(compiler, source, "orders");
    record_shell(ARGS("--freq", "1999"), "exec ./orders");
    expect_99_percent_whole(ROWS("events", "--run", "last", "--comm", "orders", "--type", "sample"), "shop::trade;");
}

Test(languages, lines_of_cxx_by_gcc) {
    expect_orders("g++ -g", "orders.cpp", "shop::Book<long>::rank");
}

Test(languages, lines_of_cxx_by_clang) {
    expect_orders("clang++ -gdwarf-4", "orders.cpp", "shop::Book<long>::rank");
}

Test(languages, lines_of_rust) {
    expect_orders("rustc -g", "orders.rs", "orders::shop::Book::rank");
}

Test(languages, stacks_of_cxx) {
    expect_whole_orders("g++", "orders.cpp");
}

Test(languages, stacks_of_rust) {
    expect_whole_orders("rustc", "orders.rs");
}

Test(languages, stacks_of_redis) {
    need_program("redis-server");
    need_program("redis-benchmark");
    start_daemon(NULL);
    const char *port = NULL, *pid = text_of("%d", own(redis_start(&port))->pid);
    record_shell(ARGS("--freq", "2999"),
                 text_of("redis-benchmark -h 127.0.0.1 -p %s -q -n 100000 -P 16 -r 10000 -t set,get,lpush,zadd", port));
    expect_99_percent_whole(ROWS("events", "--run", "last", "--all-tasks", "--pid", pid, "--type", "sample"),
                            ";bioProcessBackgroundJobs;");
}

static void record_namesakes(const char *flags) {
    need_program("g++");
    shell(text_of("for n in 1 2 3; do cp \"$SOURCES/namesakes.cpp\" part$n.cpp; g++ -O2 -g -fno-ipa-icf %s -DPART=$n "
                  "-c part$n.cpp;"
                  "done; g++ part?.o -o program",
                  flags));
    record_shell(NULL, "exec ./program");
}

Test(languages, functions_of_one_name_are_kept_apart) {
    record_namesakes("-DFEWER");
    record_namesakes("");
    json_object *rows = ROWS("top", "--run", "2", "--limit", "0");
    for (const char *const *name = ARGS("Table::find(int)", "Table::find(char const*) const", "Table::clear",
                                        "helper (part1.cpp)", "helper (part2.cpp)");
         *name; name++)
        cr_expect_eq(count_where(rows, "function", *name), 1, "no %s in %s", *name, shown(rows));
    json_object *samples = samples_of_run();
    expect_stacks(samples, ";main::{lambda#1}::operator();", ";main;", 10);
    expect_stacks(samples, ";main::{lambda#2}::operator();", ";main;", 10);
    cr_expect_eq(count_where(ROWS("top", "--run", "1"), "function", "Table::find"), 1);
    rows = ROWS("compare", "1", "2");
    cr_expect_gt(json_int(row_where(rows, "function", "Table::find(int)"), "base_ns"), 0);
    cr_expect_eq(json_int(row_where(rows, "function", "Table::find(char const*) const"), "base_ns"), 0);
    cr_expect_eq(count_where(rows, "function", "Table::find"), 0);
}

/* The symbol table has only "util.c" for both helpers, and after link-time optimisation no file at all. */
Test(languages, static_functions_go_by_their_source_whatever_the_order_of_linking) {
    shell(
        "mkdir a b; for d in a b; do printf '#include \"spin.h\"\\n__attribute__((noipa)) static void helper(double s) "
        "{ SPIN(s); }\\nvoid %s(double s) { helper(s); KEEP_FRAME(); }\\n' $d >$d/util.c; done;"
        "echo 'void a(double), b(double); int main(void) { a(0.2); b(0.05); }' >main.c");
    for (const char *const *files = ARGS("a/util.c b/util.c", "b/util.c a/util.c", "-flto b/util.c a/util.c"); *files;
         files++) {
        shell(text_of("gcc -O2 -g -D_GNU_SOURCE -I\"$SOURCES\" main.c %s -o program", *files));
        record_shell(NULL, "exec ./program");
        json_object *rows = ROWS("compare", "1", "last"), *larger = row_where(rows, "function", "helper (a/util.c)");
        cr_expect_gt(MIN(json_int(larger, "base_ns"), json_int(larger, "candidate_ns")),
                     2 * json_int(row_where(rows, "function", "helper (b/util.c)"), "candidate_ns"), "%s", shown(rows));
    }
}
