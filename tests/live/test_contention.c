/* Contended cache lines, against programs in which nearly every sample bears on the answer. */
#include "common/sharing.h"
#include "common/terminal.h"

LIVE_SUITE(contention);

Test(contention, adjacent_atomics_are_false_sharing) {
    json_object *lines = contended_lines("--repeat=1", "p_atomic", "0.7", "plain"), *line = json_item(lines, 0);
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
    json_object *line = row_where(contended_lines("--repeat=1", "demo", "0.7", "plain"), "symbol", "stats");
    cr_expect_str_eq(json_text(line, "kind"), "false");
    json_object *first = expect_writer(line, "0", "parse_orders");
    cr_expect_str_eq(json_text(first, "field"), "stats.parsed");
    cr_expect_str_eq(json_text(expect_writer(line, "8", "match_orders"), "field"), "stats.matched");
    g_auto(GStrv) source = g_strsplit(read_file(json_text(first, "file")), "\n", -1);
    cr_expect_not_null(strstr(source[json_int(first, "line") - 1], "stats.parsed"));
    const char *text = succeed(RINGSIDE("contention", "--run", "last"))->out;
    for (const char *const *part =
             ARGS(" WWWWWWWW ........ ........", " ........ WWWWWWWW ........", "Put stats.parsed and stats.matched");
         *part; part++)
        cr_expect_not_null(strstr(text, *part), "no '%s' in: %s", *part, text);
}

Test(contention, members_on_the_heap_are_named_with_their_layout_and_the_edit) {
    json_object *line = false_sharing_in("p_heap_fields_O2", "1");
    cr_expect_str_eq(json_text(line, "type"), "worker");
    cr_expect_str_eq(json_text(row_where(json_member(line, "accesses"), "offset", "24"), "field"), "worker.done");
    cr_expect_str_eq(json_text(row_where(json_member(line, "accesses"), "offset", "32"), "field"), "worker.limit");
    json_object *unused = row_where(json_member(line, "layout"), "offset", "8");
    cr_expect(g_str_equal(json_text(unused, "field"), "worker.unused[]") && json_int(unused, "size") == 16, "%s",
              shown(line));
    cr_expect_not_null(strstr(json_text(line, "advice"), "pad worker from 32 to 64 bytes"));
    cr_expect(0 < json_double(line, "loss_low") && json_double(line, "loss_low") < json_double(line, "loss_high"));
}

Test(contention, padded_twin_is_not_reported) {
    expect_no_contention("p_atomic", "0.7", "pad");
}

Test(contention, shared_reads_are_not_reported) {
    expect_no_contention("n_readonly", "0.7", "plain");
}

Test(contention, private_pages_at_one_address_are_not_reported) {
    expect_no_contention("n_fork_private", "0.7", "plain");
}

Test(contention, thread_local_operand_is_found) {
    json_object *line = false_sharing_in("p_tls", "0.7");
    expect_writer(line, "0", "work");
    expect_writer(line, "8", "work");
}

Test(contention, shared_mapping_joins_two_processes) {
    cr_expect_eq(json_length(json_member(false_sharing_in("p_map_shared", "0.7"), "pids")), 2);
}

Test(contention, one_counter_of_two_threads_is_true_sharing) {
    json_object *lines = contended_lines("--repeat=1", "u_refcount_O2", "0.7", "plain");
    cr_expect_str_eq(json_text(json_item(lines, 0), "kind"), "true");
    cr_expect_not_null(strstr(json_text(json_item(lines, 0), "advice"), "padding will not help"));
}

Test(contention, not_measured_is_not_none_found) {
    start_daemon(ARGS("--contention", "off"));
    record("p_atomic", "0.3");
    cr_expect_str_eq(json_text(QUERY("contention", "--run", "last"), "verdict"), "not measured");
    cr_expect_eq(RINGSIDE("contention", "--run", "last", "--fail-above", "5%")->status, 5);
}

Test(contention, the_live_view_shows_a_busy_core_and_its_contended_line) {
    need_two_cpus();
    need_x86_64();
    terminal_start();
    start_daemon(ARGS("--freq", "999"));
    struct child *workload =
        own(child_start(ARGS("nice", "-n", "-10", path_workload("p_atomic"), "100", "plain"), NULL));
    terminal_type("ringside top --live --window 2s");
    terminal_await(text_of("^ *%s #{10} (?s).*false sharing of counter, in work.*p_atomic +work$", cpu_name(0)));
    child_stop(workload, SIGKILL);
}
