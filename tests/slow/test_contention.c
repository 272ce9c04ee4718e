/* Contention that is found, or dismissed, by the statistics of many samples. */
#include "common/sharing.h"

LIVE_SUITE(contention);

Test(contention, one_migrating_thread_is_not_reported) {
    expect_no_contention("n_migrate", "1.5", "plain");
}

Test(contention, threads_that_take_turns_are_not_reported) {
    expect_no_contention("n_phases", "1.5", "plain");
}

Test(contention, store_beside_a_stalled_load_is_found) {
    cr_expect_str_eq(json_text(false_sharing_in("p_plain", "1.5"), "symbol"), "counter");
}

Test(contention, overwritten_base_register_is_traced_back) {
    json_object *accesses = json_member(false_sharing_in("p_clobber", "1.5"), "accesses");
    cr_expect(g_regex_match_simple("^cells\\[[01]\\]\\.count$",
                                   json_text(row_where(accesses, "write", "false"), "field"), 0, 0));
    cr_expect_lt(json_double(json_member(QUERY("contention", "--run", "last"), "quality"), "unrecovered_share"), 0.1);
}

Test(contention, unoptimised_code_on_the_heap_has_its_mapping) {
    json_object *line = false_sharing_in("p_linreg_O0", "1.5");
    /* Some kernels name a heap only once it has grown. */
    cr_expect(g_strv_contains(ARGS("[heap]", "[anon]"), json_text(line, "mapping")));
    cr_expect_null(json_member(line, "symbol"));
}

Test(contention, access_in_the_c_library_names_its_caller) {
    json_object *access = row_where(json_member(false_sharing_in("p_mutex", "1.5"), "accesses"), "offset", "40");
    cr_expect_str_eq(json_text(access, "function"), "work");
    cr_expect_str_eq(json_text(access, "field"), "locks[1]");
    cr_expect(g_str_has_suffix(json_text(access, "file"), "p_mutex.c"));
    cr_expect_not_null(strstr(json_text(access, "library_function"), "mutex"));
}

Test(contention, sharing_spread_over_many_lines_is_sized) {
    json_object *line = row_where(contended_lines("--freq=4000", "p_diffuse", "1.5", "plain"), "kind", "false");
    cr_expect_str_eq(json_text(line, "symbol"), "bins");
    expect_near("lines", json_int(line, "lines"), 2048, 0.4, 0);
}

Test(contention, watchpoints_find_a_writer_that_never_stalls) {
    json_object *line = row_where(contended_lines("--watch", "p_hidden_writer", "1.5", "plain"), "kind", "false");
    cr_expect_gt(json_int(expect_writer(line, "0", "publish"), "watch_hits"), 0);
    cr_expect_not_null(strstr(succeed(RINGSIDE("top", "--run", "last"))->out, "watchpoints slowed this run"));
    cr_expect_eq(json_length(contended_lines("--watch", "p_hidden_writer", "1.5", "pad")), 0);
    contended_lines("--repeat=1", "p_atomic", "1.5", "plain");
    cr_expect_eq(json_int(json_member(QUERY("contention", "--run", "last"), "quality"), "watch_hits"), 0);
}

Test(contention, always_on_history_shows_it_without_a_run) {
    need_two_cpus();
    start_daemon(NULL);
    struct child *workload = succeed(own(child_run(ARGS("nice", "-n", "-10", path_workload("p_atomic"), "2"))));
    cr_expect_str_eq(
        json_text(row_where(ROWS("contention", "--pid", text_of("%d", workload->pid)), "symbol", "counter"), "kind"),
        "false");
}
