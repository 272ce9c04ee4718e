/* waits, against locks and sleeps whose times are known, and blocked time at the edges of a selection. */
#include "common/programs.h"

LIVE_SUITE(waits);

Test(waits, waits_name_the_mutex_the_function_and_the_holder) {
    need_two_cpus();
    record("locks", "0.6");
    json_object *rows = ROWS("waits", "--run", "last", "--comm", "wanter"), *first = json_item(rows, 0);
    cr_expect_str_eq(json_text(first, "object"), "ledger_lock");
    cr_expect_str_eq(json_text(first, "function"), "take");
    cr_expect_not_null(strstr(json_text(first, "stack"), "\"work\""));
    cr_expect_str_eq(json_text(json_item(json_member(first, "wakers"), 0), "comm"), "holder");
    cr_expect_gt(json_double(first, "share"), 0.5);
    expect_near("blocked time", json_sum(rows, "blocked_ns"),
                json_sum(ROWS("sched", "--run", "last", "--comm", "wanter"), "blocked_ns"), 0.001, 0);
    cr_expect_str_eq(json_text(json_item(ROWS("waits", "--run", "last"), 0), "object"), "ledger_lock");
}

Test(waits, storm_of_waits_is_counted_whole_and_sampled_sparingly) {
    record_workload_once("storm", "0.5");
    json_object *sizes = ROWS("status", "--sizes", "--run", "last");
    cr_expect_lt(json_int(row_where(sizes, "type", "blocking"), "count"), 1000);
    expect_near("blocked time", json_sum(ROWS("waits", "--run", "last"), "blocked_ns"),
                json_sum(ROWS("sched", "--run", "last"), "blocked_ns"), 0.001, 0);
}

Test(waits, wait_that_spans_many_stays_is_whole_and_keeps_its_stack) {
    compile("cc -g -I\"$SOURCES\"/../../include", "blocker.c", "blocker");
    record_shell(NULL, "./blocker");
    json_object *result = QUERY("waits", "--run", "last", "--phase", "compute", "--comm", "parked");
    json_object *row = json_item(json_member(result, "rows"), 0);
    int64_t selected_ns = json_int(json_member(result, "window"), "selected_ns");
    expect_near("blocked time", json_int(row, "blocked_ns"), selected_ns, 0.001, 0);
    cr_expect_eq(json_int(row, "count"), 1);
    cr_expect_str_eq(json_text(row, "object"), "gate");
    cr_expect_eq(json_int(row, "line"), marked_line("blocker.c", "park"));
    cr_expect_str_eq(json_text(json_item(json_member(row, "wakers"), 0), "comm"), "blocker");

    json_object *explained = json_item(ROWS("explain", "--run", "last", "--phase", "compute"), 0);
    json_object *thread = row_where(json_member(explained, "threads"), "comm", "blocker");
    cr_expect_eq(json_int(explained, "wall_ns"), selected_ns);
    expect_near("the parts",
                json_int(thread, "running_ns") + json_int(thread, "waiting_ns") + json_int(thread, "blocked_ns") +
                    json_int(thread, "interrupted_ns") + json_int(thread, "stolen_ns"),
                selected_ns, 0.02, 0);
}
