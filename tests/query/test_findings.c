/* The findings of explain, in simulated runs whose causes are known exactly. */
#include "common/simulated.h"

SUITE(findings);

static json_object *findings_of(const char *run) {
    return json_member(QUERY("explain", "--run", run), "findings");
}

static json_object *expect_only(json_object *findings, const char *kind, const char *function, int lost_ms) {
    json_object *first = json_item(findings, 0);
    cr_expect_eq(json_length(findings), 1, "%s", shown(findings));
    cr_expect_str_eq(json_text(first, "kind"), kind, "%s", shown(findings));
    cr_expect_str_eq(json_text(first, "function"), function);
    expect_int(json_int(first, "lost_ns"), MS(lost_ms));
    return first;
}

static void simulate(int iterations, void (*execute)(struct script *script, int index)) {
    struct script *script = begin_script();
    simulate_repeats(script, "it", iterations, execute);
    end_script(script);
}

static void usual(struct script *script, int index) {
    run_quarters(script, 20 + index % 2);
}

static void slower(struct script *script, int index) {
    run_quarters(script, 120 + index % 2);
}

static void slow_once(struct script *script, int index) {
    run_quarters(script, index == 2 ? 220 : 20);
}

Test(findings, a_function_that_grew_in_one_iteration) {
    simulate(5, slow_once);
    json_object *finding = expect_only(findings_of("it"), "code", "validate", 200);
    expect_int(json_int(finding, "iteration"), 3);
    cr_expect(g_str_has_suffix(json_text(finding, "file"), "quarters.c"));
    const char *command = text_of("%s%s", path_ringside(), json_text(finding, "command") + strlen("ringside"));
    cr_expect_not_null(strstr(shell(command)->out, "validate"));
    expect_only(json_member(QUERY("explain", "--run", "it", "--iteration", "3"), "findings"), "code", "validate", 200);
    cr_expect_eq(json_length(json_member(QUERY("explain", "--run", "it", "--iteration", "2"), "findings")), 0);
    cr_expect_not_null(strstr(RINGSIDE("explain", "--run", "it")->out, "\n1. Iteration 3, at +"));
}

Test(findings, a_clean_run_has_none_and_says_where_the_time_went) {
    simulate(5, usual);
    json_object *answer = QUERY("explain", "--run", "it");
    cr_expect_str_eq(json_text(answer, "findings"), "[ ]");
    expect_int(json_int(row_where(json_member(answer, "breakdown"), "function", "decode"), "lost_ns"), MS(30));
}

Test(findings, earlier_runs_are_the_baseline_even_as_summaries) {
    simulate(4, usual);
    simulate(4, usual);
    simulate(4, slower);
    cr_expect_eq(json_length(findings_of("2")), 0);
    expect_only(findings_of("3"), "code", "validate", 100);
    succeed(RINGSIDE("compact"));
    shell("rm -r store/runs/*.bundle store/cpu*/*.seg");
    expect_only(findings_of("3"), "code", "validate", 100);
    cr_expect_str_eq(json_text(QUERY("explain", "--run", "3"), "baseline"), "earlier runs");
}

Test(findings, a_run_named_after_its_program_is_compared_only_with_the_same_command) {
    struct script *script = begin_script();
    doc_set(simulate_repeats(script, "java", 1, usual), "command", json_parse("[\"/bin/java\", \"One\"]"));
    doc_set(simulate_repeats(script, "java", 1, slower), "command", json_parse("[\"/bin/java\", \"Other\"]"));
    doc_set(simulate_repeats(script, "java", 1, slower), "command", json_parse("[\"/bin/java\", \"One\"]"));
    end_script(script);
    cr_expect_eq(json_length(findings_of("2")), 0);
    expect_only(findings_of("3"), "code", "validate", 100);
}

static void run_two_functions(struct script *script, int decode_ms, int encode_ms, const char *const *extra) {
    struct script_thread *thread = script_spawn(script, path_workload("quarters"), 0);
    script_compute(thread, MS(decode_ms), STACK("main", "decode"));
    script_compute(thread, MS(encode_ms), STACK("main", "encode"));
    if (extra)
        script_compute(thread, MS(80), extra);
    script_exit(thread);
}

static void faults_once(struct script *script, int index) {
    run_two_functions(script, 50, 50,
                      index == 1 ? STACK("main", "encode", "[kernel]handle_mm_fault", "[kernel]clear_page") : NULL);
}

Test(findings, kernel_time_changes_the_profile_and_names_the_code_that_met_it) {
    simulate(3, faults_once);
    expect_only(findings_of("it"), "page faults", "encode", 80);
    cr_expect(json_int(json_item(ROWS("explain", "--run", "it"), 1), "profile_changed"));
}

static void slower_clock_once(struct script *script, int index) {
    run_two_functions(script, index == 1 ? 600 : 500, index == 1 ? 600 : 500, NULL);
}

Test(findings, code_that_is_slower_alike_blames_no_function_and_is_not_unchanged) {
    simulate(3, slower_clock_once);
    cr_expect_eq(json_length(findings_of("it")), 0);
    cr_expect_null(strstr(RINGSIDE("explain", "--run", "it")->out, "unchanged"));
}

static void beside_neighbour(struct script *script, int index) {
    struct script_thread *neighbour = script_spawn_outsider(script, path_workload("mangled"), 1);
    run_two_functions(script, 150 + index % 2, 50, NULL);
    script_compute(neighbour, MS(190), STACK("main"));
    script_exit(neighbour);
}

static void alone(struct script *script, int index) {
    run_two_functions(script, 50 + index % 2, 50, NULL);
}

static void neighbour_twice(struct script *script, int index) {
    (index == 1 || index == 3 ? beside_neighbour : alone)(script, 0);
}

Test(findings, a_neighbour_on_another_cpu_is_suspected_in_place_of_the_function) {
    simulate(6, neighbour_twice);
    json_object *findings = findings_of("it"), *rows = ROWS("explain", "--run", "it");
    cr_expect_eq(json_length(findings), 2, "%s", shown(findings));
    cr_expect_eq(count_where(findings, "kind", "shared cache"), 2);
    cr_expect_eq(count_where(findings, "confidence", "likely"), 2);
    cr_expect_not_null(strstr(json_text(json_item(findings, 0), "text"), "mangled["));
    cr_expect_eq(count_where(rows, "verdict", "disturbed"), 2);
    json_object *one = QUERY("explain", "--run", "it", "--iteration", "2");
    cr_expect_str_eq(json_text(one, "verdict"), "disturbed");
    cr_expect_eq(json_length(json_member(one, "findings")), 1, "%s", shown(one));
}

Test(findings, a_neighbour_throughout_is_judged_by_earlier_runs_and_compare_blames_no_function) {
    simulate(6, alone);
    simulate(6, beside_neighbour);
    cr_expect_str_eq(json_text(json_item(findings_of("2"), 0), "kind"), "shared cache");
    cr_expect_eq(count_where(findings_of("2"), "kind", "code"), 0);
    cr_expect_eq(count_where(ROWS("explain", "--run", "2"), "verdict", "quiet"), 0);
    json_object *answer = QUERY("compare", "1", "2");
    cr_expect(!json_int(row_where(json_member(answer, "rows"), "function", "decode"), "significant"));
    cr_expect(has_note(answer, "mangled was busy on another CPU"), "%s", shown(answer));
}

Test(findings, history_is_compared_with_the_time_before) {
    struct script *script = begin_script();
    int64_t start_ns = script_pause(script, MS(1));
    struct script_thread *thread = script_spawn(script, path_workload("quarters"), 0);
    for (int i = 0; i < 20; i++) {
        script_compute(thread, MS(20), STACK("main", "decode"));
        if (i >= 10)
            script_compute(thread, MS(40), STACK("main", "validate"));
        script_sleep(thread, i >= 10 ? MS(40) : MS(80));
    }
    script_compute(thread, MS(1), STACK("main"));
    script_exit(thread);
    end_script(script);
    json_object *answer =
        QUERY("explain", "--since", script_time(start_ns + MS(1000)), "--until", script_time(start_ns + MS(2000)));
    cr_expect_str_eq(json_text(answer, "baseline"), "the time before");
    cr_expect_str_eq(json_text(json_item(json_member(answer, "findings"), 0), "function"), "validate", "%s",
                     shown(answer));
}

Test(findings, a_server_is_a_neighbour_unless_the_run_has_it) {
    const char *const servers[] = {"{\"comm\": \"other\"}", "{\"comm\": \"mang*\"}"};
    struct script *script = begin_script();
    for (size_t i = 0; i < G_N_ELEMENTS(servers); i++) {
        struct script_run *run = script_begin_run(script, i ? "with" : "without");
        doc_set(script_run_doc(run), "also", json_parse(servers[i]));
        script_begin_iteration(run);
        struct script_thread *client = script_spawn(script, path_workload("quarters"), 0);
        script_compute(client, MS(50), STACK("main", "decode"));
        struct script_thread *server = script_spawn_outsider(script, path_workload("mangled"), 0);
        script_compute(server, MS(50), STACK("main"));
        script_compute(client, MS(50), STACK("main", "decode"));
        script_exit(server);
        script_exit(client);
        script_end_iteration(run);
        script_end_run(run);
    }
    end_script(script);
    cr_expect_str_eq(json_text(json_item(findings_of("without"), 0), "kind"), "preempted");
    cr_expect_str_eq(json_text(QUERY("explain", "--run", "with"), "verdict"), "quiet");
    expect_int(json_sum(ROWS("top", "--run", "with"), "samples"), 150);
}

Test(findings, a_run_with_a_server_is_not_compared_with_one_without) {
    struct script *script = begin_script();
    simulate_repeats(script, "it", 4, usual);
    doc_set(simulate_repeats(script, "it", 4, slower), "also", json_parse("{\"comm\": \"server\"}"));
    end_script(script);
    cr_expect_eq(json_length(findings_of("2")), 0);
    cr_expect_not_null(strstr(RINGSIDE("compare", "1", "2")->err, "differ in --also-comm"));
}

static void short_recording(struct script *script, int index) {
    run_two_functions(script, 100 + index, 100, NULL);
}

static void long_recording(struct script *script, int index) {
    run_two_functions(script, 300 + index, 300, NULL);
}

Test(findings, a_timed_run_is_not_slow_for_being_longer) {
    struct script *script = begin_script();
    doc_set_bool(simulate_repeats(script, "it", 1, short_recording), "window", true);
    doc_set_bool(simulate_repeats(script, "it", 1, long_recording), "window", true);
    end_script(script);
    json_object *answer = QUERY("explain", "--run", "2", "--comm", "quarters");
    cr_expect_str_eq(json_text(answer, "baseline"), "earlier runs");
    cr_expect_str_eq(json_text(answer, "findings"), "[ ]");
}

/* A second thread sleeps in short steps, from halfway through the usual time. */
static void times_out_once(struct script *script, int index) {
    struct script_thread *worker = script_spawn(script, path_workload("quarters"), 0),
                         *ticker = script_clone(worker, "ticker", 1);
    script_compute(worker, MS(99), STACK("main", "decode"));
    if (index == 1)
        script_time_out(worker, MS(340), STACK("main", "validate", "[kernel]futex_wait"));
    script_compute(worker, MS(1), STACK("main", "decode"));
    script_compute(ticker, MS(50), STACK("main"));
    for (int i = 0; i < (index == 1 ? 38 : 4); i++) {
        script_compute(ticker, MS(1), STACK("main"));
        script_time_out(ticker, MS(9), STACK("main", "encode", "[kernel]do_nanosleep"));
    }
    script_compute(ticker, MS(1), STACK("main"));
    script_exit(ticker);
    script_exit(worker);
}

Test(findings, a_condition_that_timed_out_is_named_and_a_ticker_is_not) {
    simulate(3, times_out_once);
    expect_only(findings_of("it"), "wait", "validate", 306);
}

static void sleeps_longer_once(struct script *script, int index) {
    struct script_thread *thread = script_spawn(script, path_workload("quarters"), 0);
    script_compute(thread, MS(1), STACK("main"));
    script_time_out(thread, index == 1 ? MS(600) : MS(300), STACK("main", "encode", "[kernel]do_nanosleep"));
    script_compute(thread, MS(1), STACK("main"));
    script_exit(thread);
}

Test(findings, the_only_wait_of_a_program_that_mostly_waits) {
    simulate(3, sleeps_longer_once);
    cr_expect_str_eq(json_text(expect_only(findings_of("it"), "sleep", "encode", 300), "confidence"), "possible");
}

static void sleeps_long(struct script *script, int index) {
    sleeps_longer_once(script, index + 1);
}

Test(findings, a_summary_does_not_say_when_a_wait_was) {
    simulate(1, sleeps_longer_once);
    simulate(1, sleeps_long);
    cr_expect_not_null(strstr(json_text(json_item(findings_of("2"), 0), "text"), "was 600.0 ms, at +"));
    succeed(RINGSIDE("compact"));
    shell("rm -r store/runs/*.bundle store/cpu*/*.seg");
    cr_expect_null(strstr(json_text(expect_only(findings_of("2"), "sleep", "encode", 300), "text"), " at +"));
}

/* Each iteration loses 100 ms to another process. One also runs two functions for 80 ms more each. */
static void always_preempted(struct script *script, int index) {
    struct script_thread *thread = script_spawn(script, path_workload("quarters"), 0);
    script_compute(thread, MS(50), STACK("main", "decode"));
    struct script_thread *other = script_spawn_outsider(script, path_workload("mangled"), 0);
    script_compute(other, MS(100), STACK("main"));
    script_compute(thread, MS(50), STACK("main", "decode"));
    if (index == 1) {
        script_compute(thread, MS(80), STACK("main", "encode"));
        script_compute(thread, MS(80), STACK("main", "validate"));
    }
    script_exit(other);
    script_exit(thread);
}

Test(findings, what_made_an_iteration_slow_ranks_above_noise_that_all_had) {
    simulate(3, always_preempted);
    cr_expect_str_eq(json_text(json_item(findings_of("it"), 0), "kind"), "code", "%s", shown(findings_of("it")));
}

static void computes_beside_idle_thread(struct script *script, int index) {
    struct script_thread *worker = script_spawn(script, path_workload("quarters"), 0),
                         *idle = script_clone(worker, "idle", 1);
    script_compute(worker, MS(200 + index), STACK("main", "decode"));
    script_compute(idle, MS(1), STACK("main"));
    script_time_out(idle, MS(195), STACK("main", "encode", "[kernel]do_nanosleep"));
    script_compute(idle, MS(1), STACK("main"));
    script_exit(idle);
    script_exit(worker);
}

Test(findings, an_idle_thread_is_not_where_the_time_went) {
    simulate(1, computes_beside_idle_thread);
    json_object *breakdown = json_member(QUERY("explain", "--run", "it"), "breakdown");
    cr_expect_eq(json_length(breakdown), 1, "%s", shown(breakdown));
}

Test(findings, a_damaged_list_of_servers_adds_no_task) {
    const char *const servers[] = {"7", "[1]", "{\"pid\": \"x\"}", "{\"pid\": \"0-4294967295\"}",
                                   "{\"comm\": {}, \"cgroup\": [], \"since\": \"x\"}"};
    struct script *script = begin_script();
    for (size_t i = 0; i < G_N_ELEMENTS(servers); i++)
        doc_set(simulate_repeats(script, "it", 1, beside_neighbour), "also", json_parse(servers[i]));
    end_script(script);
    for (size_t i = 1; i <= G_N_ELEMENTS(servers); i++) {
        expect_int(json_sum(ROWS("top", "--run", text_of("%zu", i)), "samples"), 200);
        cr_expect_eq(json_length(findings_of(text_of("%zu", i))), 0);
    }
}

static void limited_once(struct script *script, int index) {
    struct script_thread *thread = script_spawn(script, path_workload("quarters"), 0);
    script_compute(thread, MS(100), STACK("main", "decode"));
    if (index == 1) {
        script_compute(thread, MS(2), STACK("main", "encode", "[kernel]try_to_free_mem_cgroup_pages"));
        script_compute(thread, MS(98), STACK("main", "encode", "[kernel]handle_mm_fault"));
    }
    script_exit(thread);
}

Test(findings, a_little_reclaim_at_a_limit_is_the_reason_for_many_faults) {
    simulate(3, limited_once);
    expect_only(findings_of("it"), "memory limit", "encode", 100);
}

static void scan_and_flush_once(struct script *script, int index) {
    struct script_thread *thread = script_spawn(script, path_workload("quarters"), 0),
                         *flusher = script_clone(thread, "flusher", 1);
    script_compute(flusher, MS(1), STACK("main"));
    script_compute(thread, MS(100), STACK("main", "decode"));
    if (index == 1) {
        script_compute(thread, MS(100), STACK("main", "validate"));
        script_wait(flusher, STACK("main", "encode", "[kernel]do_fsync", "[kernel]io_schedule"), NULL, thread);
        script_compute(flusher, MS(1), STACK("main"));
    }
    script_exit(flusher);
    script_exit(thread);
}

Test(findings, io_of_a_background_thread_is_no_cause_where_code_explains_the_time) {
    simulate(3, scan_and_flush_once);
    expect_only(findings_of("it"), "code", "validate", 100);
}
