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
    cr_expect_str_eq(json_text(line, "type"), "acc");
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

Test(contention, objects_that_follow_each_other_are_not_reported) {
    expect_no_contention("n_next_object", "1.5", "plain");
}

Test(contention, store_that_never_runs_is_not_reported) {
    expect_no_contention("n_phantom_store", "1.5", "plain");
}

Test(contention, short_turns_are_not_reported) {
    g_setenv("TURN_US", "100", TRUE);
    expect_no_contention("n_turns", "4", "plain");
}

Test(contention, line_that_is_seldom_written_is_not_reported) {
    g_setenv("READS", "10000", TRUE);
    expect_no_contention("n_rare_write", "1.5", "plain");
}

Test(contention, pointer_chasing_is_unexplained_and_not_too_few_samples) {
    cr_expect_eq(json_length(contended_lines("--repeat=1", "n_chase", "1", "plain")), 0);
    cr_expect_str_eq(json_text(QUERY("contention", "--run", "last"), "verdict"), "unexplained stalls");
    cr_expect_eq(RINGSIDE("contention", "--run", "last", "--fail-above", "5%")->status, 5);
}

Test(contention, threads_that_swap_tasks_share_falsely) {
    json_object *lines = contended_lines("--repeat=1", "p_role_swap", "1.5", "plain");
    cr_expect_eq(json_length(lines), 1, "%s", shown(lines));
    cr_expect_str_eq(json_text(json_item(lines, 0), "kind"), "false");
}

Test(contention, store_under_a_private_lock_is_found_also_where_its_line_moves) {
    cr_expect_gt(json_double(false_sharing_in("p_under_lock", "1.5"), "share"), 0.2);
    expect_no_contention("p_under_lock", "1.5", "pad");
    g_setenv("MOVE_US", "3000", TRUE);
    cr_expect_gt(json_int(false_sharing_in("p_under_lock", "1.5"), "lines"), 100);
}

Test(contention, string_instruction_is_found) {
    cr_expect_str_eq(json_text(false_sharing_in("p_rep_stos", "1.5"), "symbol"), "buffers");
}

Test(contention, load_of_a_calls_target_is_found) {
    json_object *accesses = json_member(false_sharing_in("p_indirect_call", "1.5"), "accesses");
    cr_expect_gt(json_int(row_where(accesses, "field", "handlers[0].step"), "stall_ns"), 0);
}

Test(contention, line_of_the_kernel_is_found_with_the_call_that_uses_it) {
    json_object *line = row_where(contended_lines("--repeat=1", "p_kernel_file", "3", "plain"), "mapping", "[kernel]");
    cr_expect_str_eq(json_text(json_item(json_member(line, "accesses"), 0), "function"), "work");
    cr_expect_not_null(strstr(json_text(line, "advice"), "kernel"));
}

Test(contention, several_iterations_give_one_finding) {
    json_object *lines = contended_lines("--repeat=3", "p_heap_fields_O2", "0.7", "plain");
    cr_assert_eq(json_length(lines), 1, "%s", shown(lines));
    cr_expect_eq(json_length(json_member(json_item(lines, 0), "pids")), 3);
    cr_expect_eq(json_int(json_item(lines, 0), "lines"), 1);
}

Test(contention, always_on_history_sees_the_red_zone_and_jit_code) {
    need_two_cpus();
    need_x86_64();
    start_daemon(ARGS("--freq", "499"));
    for (const char *const *name = ARGS("p_heap_fields_O0", "p_jit_code"); *name; name++) {
        struct child *workload = succeed(own(child_run(ARGS("nice", "-n", "-10", path_workload(*name), "4"))));
        json_object *result = QUERY("contention", "--pid", text_of("%d", workload->pid));
        cr_expect_str_eq(json_text(json_item(json_member(result, "rows"), 0), "kind"), "false", "%s", shown(result));
        cr_expect_lt(json_double(json_member(result, "quality"), "unrecovered_share"), 0.25, "%s", *name);
    }
}

Test(contention, members_of_other_languages_are_named) {
    json_object *line = false_sharing_in("u_stats_O2", "1.5");
    cr_expect_not_null(strstr(shown(json_member(line, "accesses")), "count_"), "%s", shown(line));
    line = false_sharing_in("u_stats_O0", "1.5");
    cr_expect_str_eq(json_text(line, "type"), "Latency");
}

Test(contention, pointer_that_is_chosen_among_members_gets_no_wrong_name) {
    for (const char *const *name = ARGS("p_chosen_member_O0", "p_chosen_member_O2"); *name; name++) {
        json_object *line = false_sharing_in(*name, "1");
        cr_expect_null(strstr(json_text(line, "advice"), "adjacent objects"), "%s", shown(line));
        FOR_EACH_ROW(access, json_member(line, "accesses")) {
            cr_expect_null(strstr(json_text(access, "field"), json_int(access, "offset") ? "sent" : "received"), "%s",
                           shown(line));
        }
    }
}
