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
