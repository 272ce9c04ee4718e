/* A run still answers when the rings have lost it: in full from its bundle, and then from its summary. */
#include "common/saved.h"
#include "common/service.h"
#include "simulator/simulator.h"

SUITE(kept_runs);

static const char *const *const questions[] = {
    ARGS("top"),
    ARGS("top", "--by", "line"),
    ARGS("top", "--by", "thread,function"),
    ARGS("top", "--inline"),
    ARGS("stat"),
    ARGS("stat", "--by", "thread"),
    ARGS("stat", "--by", "cpu"),
    ARGS("sched"),
    ARGS("sched", "--by", "cpu"),
    ARGS("sched", "--by", "process"),
    ARGS("explain"),
    ARGS("waits"),
    ARGS("contention"),
};

/* A summary has no moments: neither single waits, nor the time of a finding. */
static json_object *ask(const char *const *question) {
    json_object *answer = QUERY(question[0], "--run", "it", question[1], question[1] ? question[2] : NULL);
    FOR_EACH_ROW(row, json_member(answer, "rows")) {
        json_object_object_del(row, "longest");
        FOR_EACH_ROW(finding, json_member(row, "findings")) {
            json_object_object_del(finding, "time_ns");
            json_object_object_del(finding, "text");
        }
    }
    return answer;
}

static void expect_same_answers(json_object *const *before, bool is_summary) {
    for (size_t i = 0; i < G_N_ELEMENTS(questions); i++) {
        json_object *after = ask(questions[i]), *quality = json_member(after, "quality");
        cr_expect_str_eq(shown(json_member(after, "rows")), shown(json_member(before[i], "rows")), "%zu:\n%s\n%s", i,
                         shown(json_member(after, "rows")), shown(json_member(before[i], "rows")));
        cr_expect_eq(json_length(gaps_of(after)), 0, "%zu: %s", i, shown(quality));
        cr_expect_eq(strstr(shown(quality), "thinned to a summary") != NULL, is_summary, "%zu: %s", i, shown(quality));
    }
    cr_expect_str_eq(json_text(json_item(ROWS("runs"), 0), "detail"), is_summary ? "summary" : "full");
}

static void expect_to_outlive_the_rings(void) {
    json_object *before[G_N_ELEMENTS(questions)];
    for (size_t i = 0; i < G_N_ELEMENTS(questions); i++)
        before[i] = ask(questions[i]);
    succeed(RINGSIDE("compact"));
    delete_rings();
    expect_same_answers(before, false);
    shell("rm store/runs/*.bundle");
    expect_same_answers(before, true);
    succeed(RINGSIDE("check"));
}

Test(kept_runs, a_profile_with_inlined_calls) {
    simulate_split("it", 3);
    expect_to_outlive_the_rings();
}

Test(kept_runs, waits_for_a_lock) {
    simulate_locks("it", 40);
    expect_to_outlive_the_rings();
}

Test(kept_runs, false_sharing) {
    simulate_false_sharing("it", 400);
    expect_to_outlive_the_rings();
}

static void quarters_with_a_neighbour_once(struct script *script, int index) {
    if (index == 3)
        run_neighbour(script, 40);
    run_quarters(script, index == 1 ? 90 : 20);
}

Test(kept_runs, iterations_with_an_outlier) {
    struct script *script = begin_script();
    simulate_repeats(script, "it", 6, quarters_with_a_neighbour_once);
    end_script(script);
    const char *second = shown(ROWS("top", "--run", "it", "--iteration", "2"));
    expect_to_outlive_the_rings();
    cr_expect_str_eq(shown(ROWS("top", "--run", "it", "--iteration", "2")), second);
    cr_expect_not_null(strstr(RINGSIDE("events", "--run", "it")->out, "cannot answer this command"));
}

Test(kept_runs, summaries_are_compared_saved_and_reported) {
    simulate_comparison("", 8, 10);
    const char *before = shown(ROWS("compare", "base", "candidate"));
    succeed(RINGSIDE("compact"));
    delete_rings();
    shell("rm store/runs/*.bundle");
    cr_expect_str_eq(shown(ROWS("compare", "base", "candidate")), before);
    SAVE("--run", "base");
    expect_same_when_saved(ARGS("top", "--run", "base"), ARGS("top"));
    const char *page = succeed(RINGSIDE("export", "--format", "html", "--run", "base", "-o", "-"))->out;
    cr_expect(strstr(page, "validate") && strstr(page, "thinned to a summary"));
    cr_expect_not_null(
        strstr(succeed(RINGSIDE("export", "--format", "folded", "--run", "base"))->out, "main;validate "));
}

Test(kept_runs, keep_makes_the_bundle_and_forget_deletes_all) {
    simulate_split("it", 2);
    simulate_split("it", 1);
    succeed(RINGSIDE("keep", "2"));
    json_object *runs = ROWS("runs");
    cr_expect(json_int(json_item(runs, 0), "kept") && !json_int(json_item(runs, 1), "kept"), "%s", shown(runs));
    delete_rings();
    expect_int(json_sum(ROWS("top", "--run", "it"), "samples"), 100);
    succeed(RINGSIDE("forget", "it"));
    cr_expect_str_eq(shell("ls store/runs")->out, "0000000001.run\n");
    expect_int(json_int(json_item(ROWS("runs", "--run", "it"), 0), "id"), 1);
    expect_refusal(RINGSIDE("forget", "2"), 1, "2");
    expect_refusal(RINGSIDE("keep"), 2, "name one run");
}

Test(kept_runs, a_run_on_other_cpus_is_still_in_the_rings) {
    simulate_split("first", 1);
    struct script *script = script_new(store, "1", SIMULATION_START_NS + NS_PER_HOUR);
    struct script_run *run = script_begin_run(script, "second");
    script_begin_iteration(run);
    struct script_thread *thread = script_spawn(script, path_workload("quarters"), 1);
    script_compute(thread, MS(50), STACK("main"));
    script_exit(thread);
    script_end_iteration(run);
    script_finish(script);
    expect_int((int64_t)count_where(ROWS("runs"), "detail", "full"), 2);
}

Test(kept_runs, a_damaged_summary_is_a_gap) {
    simulate_split("it", 1);
    succeed(RINGSIDE("compact"));
    delete_rings();
    shell("rm store/runs/*.bundle; truncate -s -9 store/runs/*.summary");
    cr_expect_str_eq(json_text(json_item(gaps_of(QUERY("top", "--run", "it")), 0), "reason"), "damaged");
    cr_expect_neq(RINGSIDE("check")->status, 0);
}
