/* Contended cache lines, against programs whose layout is known. */
#include "fixture.h"

SYSTEM_SUITE(contention);

/* Two threads contend only while both are on a CPU, so they are given precedence over whatever else the host runs. */
static json_object *lines_with(const char *flag, const char *workload, const char *variant) {
    need_recording();
    need_two_cpus();
    succeed(RINGSIDE("run", flag, "--", "nice", "-n", "-10", path_workload(workload), "1.5", variant));
    return ROWS("contention", "--run", "last");
}

static json_object *lines_of(const char *workload, const char *variant) {
    return lines_with("--repeat=1", workload, variant);
}

static json_object *false_sharing_in(const char *workload) {
    return row_where(lines_of(workload, "plain"), "kind", "false");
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

static void expect_no_contention(const char *workload, const char *variant) {
    json_object *lines = lines_of(workload, variant);
    cr_expect_eq(json_length(lines), 0, "%s", json_object_to_json_string(lines));
    cr_expect_str_eq(json_text(QUERY("contention", "--run", "last", "--fail-above", "0%"), "verdict"), "none found");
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

Test(contention, threads_that_take_turns_are_not_reported) {
    expect_no_contention("n_phases", "plain");
}

Test(contention, store_beside_a_stalled_load_is_found) {
    cr_expect_str_eq(json_text(false_sharing_in("p_plain"), "symbol"), "counter");
}

Test(contention, overwritten_base_register_is_traced_back) {
    json_object *accesses = json_member(false_sharing_in("p_clobber"), "accesses");
    cr_expect(g_regex_match_simple("^cells\\[[01]\\]\\.count$",
                                   json_text(row_where(accesses, "write", "false"), "field"), 0, 0));
    cr_expect_lt(json_double(json_member(QUERY("contention", "--run", "last"), "quality"), "unrecovered_share"), 0.1);
}

Test(contention, unoptimised_code_on_the_heap_has_its_mapping) {
    json_object *line = false_sharing_in("p_linreg_O0");
    /* Some kernels name a heap only once it has grown. */
    cr_expect(g_strv_contains(ARGS("[heap]", "[anon]"), json_text(line, "mapping")));
    cr_expect_null(json_member(line, "symbol"));
}

Test(contention, thread_local_operand_is_found) {
    json_object *line = false_sharing_in("p_tls");
    expect_writer(line, "0", "work");
    expect_writer(line, "8", "work");
}

Test(contention, shared_mapping_joins_two_processes) {
    cr_expect_eq(json_length(json_member(false_sharing_in("p_map_shared"), "pids")), 2);
}

Test(contention, access_in_the_c_library_names_its_caller) {
    json_object *access = row_where(json_member(false_sharing_in("p_mutex"), "accesses"), "offset", "40");
    cr_expect_str_eq(json_text(access, "function"), "work");
    cr_expect_str_eq(json_text(access, "field"), "locks[1]");
    cr_expect(g_str_has_suffix(json_text(access, "file"), "p_mutex.c"));
    cr_expect_not_null(strstr(json_text(access, "library_function"), "mutex"));
}

Test(contention, sharing_spread_over_many_lines_is_sized) {
    json_object *line = row_where(lines_with("--freq=4000", "p_diffuse", "plain"), "kind", "false");
    cr_expect_str_eq(json_text(line, "symbol"), "bins");
    expect_near("lines", json_int(line, "lines"), 2048, 0.4, 0);
}

Test(contention, one_counter_of_two_threads_is_true_sharing) {
    json_object *lines = lines_of("u_refcount_O2", "plain");
    cr_expect_str_eq(json_text(json_item(lines, 0), "kind"), "true");
    cr_expect_not_null(strstr(json_text(json_item(lines, 0), "advice"), "padding will not help"));
}

Test(contention, watchpoints_find_a_writer_that_never_stalls) {
    json_object *line = row_where(lines_with("--watch", "p_hidden_writer", "plain"), "kind", "false");
    cr_expect_gt(json_int(expect_writer(line, "0", "publish"), "watch_hits"), 0);
    cr_expect_not_null(strstr(succeed(RINGSIDE("top", "--run", "last"))->out, "watchpoints slowed this run"));
    cr_expect_eq(json_length(lines_with("--watch", "p_hidden_writer", "pad")), 0);
    lines_of("p_atomic", "plain");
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

Test(contention, gate_fails_only_above_its_share) {
    lines_of("p_atomic", "plain");
    cr_expect_eq(RINGSIDE("contention", "--run", "last", "--fail-above", "5%")->status, 3);
    cr_expect_eq(RINGSIDE("contention", "--run", "last", "--fail-above", "100%")->status, 0);
    for (const char *const *typed = ARGS("5", "-1%", "200%", "five%"); *typed; typed++)
        expect_refusal(RINGSIDE("contention", "--run", "last", "--fail-above", *typed), 2, *typed);
    cr_expect_str_eq(json_text(QUERY("contention", "--run", "last", "--cpu", cpu_name(0)), "verdict"),
                     "too few samples");
}

Test(contention, too_few_samples_and_not_measured_are_not_none_found) {
    record("split", "0.03");
    cr_expect_str_eq(json_text(QUERY("contention", "--run", "last"), "verdict"), "too few samples");
    start_daemon(ARGS("--contention", "off"));
    record("p_atomic", "0.3");
    cr_expect_str_eq(json_text(QUERY("contention", "--run", "last"), "verdict"), "not measured");
    cr_expect_eq(RINGSIDE("contention", "--run", "last", "--fail-above", "5%")->status, 1);
}
