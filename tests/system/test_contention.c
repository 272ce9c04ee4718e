/* Contended cache lines, against programs whose layout is known. */
#include "fixture.h"

SYSTEM_SUITE(contention);

/* Two threads contend only while both are on a CPU, so they are given precedence over whatever else the host runs. */
static json_object *lines_of(const char *workload, const char *variant) {
    need_recording();
    need_two_cpus();
    succeed(RINGSIDE("run", "--", "nice", "-n", "-10", path_workload(workload), "1.5", variant));
    return ROWS("contention", "--run", "last");
}

static json_object *expect_writer(json_object *line, const char *offset, const char *function) {
    json_object *access = row_where(json_member(line, "accesses"), "offset", offset);
    cr_expect_str_eq(json_text(access, "function"), function);
    cr_expect_eq(json_int(access, "size"), 8);
    cr_expect_str_eq(json_text(access, "write"), "true");
    cr_expect_eq(json_length(json_member(access, "tids")), 1);
    return access;
}

Test(contention, adjacent_atomics_are_false_sharing) {
    json_object *lines = lines_of("p_atomic", "plain"), *line = json_item(lines, 0);
    cr_assert_eq(json_length(lines), 1, "%s", json_object_to_json_string(lines));
    cr_expect_str_eq(json_text(line, "kind"), "false");
    cr_expect_str_eq(json_text(line, "method"), "timer");
    cr_expect_str_eq(json_text(line, "symbol"), "counter");
    cr_expect(g_str_has_prefix(json_text(line, "address"), "0x"));
    json_object *first = expect_writer(line, "0", "work"), *second = expect_writer(line, "8", "work");
    cr_expect_str_neq(json_text(first, "tids"), json_text(second, "tids"));
    cr_expect_str_neq(json_text(first, "cpus"), json_text(second, "cpus"));
    const char *text = succeed(RINGSIDE("contention", "--run", "last"))->out;
    cr_expect(strstr(text, "false") && strstr(text, "counter") && strstr(text, "work"), "%s", text);
}

Test(contention, fields_of_one_struct_are_false_sharing) {
    json_object *line = row_where(lines_of("demo", "plain"), "symbol", "stats");
    cr_expect_str_eq(json_text(line, "kind"), "false");
    expect_writer(line, "0", "parse_orders");
    expect_writer(line, "8", "match_orders");
}

static void expect_no_contention(const char *workload, const char *variant) {
    json_object *lines = lines_of(workload, variant);
    cr_expect_eq(json_length(lines), 0, "%s", json_object_to_json_string(lines));
    cr_expect_gt(json_int(row_where(ROWS("top", "--run", "last"), "function", "work"), "samples"), 100);
}

Test(contention, padded_twin_is_not_reported) {
    expect_no_contention("p_atomic", "pad");
}

Test(contention, shared_reads_are_not_reported) {
    expect_no_contention("n_readonly", "plain");
}

Test(contention, private_pages_at_one_address_are_not_reported) {
    expect_no_contention("n_fork_private", "plain");
}

Test(contention, one_migrating_thread_is_not_reported) {
    expect_no_contention("n_migrate", "plain");
}
