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
