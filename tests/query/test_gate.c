/* The gate of compare passes only what it has shown to be within the limit, and fails only what it has shown not to. */
#include "common/simulated.h"

SUITE(gate);

#define GATE(...) RINGSIDE("compare", "--json", "--fail-above", "2%", __VA_ARGS__)

/* Returns the answer. */
static json_object *expect_gate(const char *base, const char *candidate, int status, const char *words) {
    struct child *gate = GATE(base, candidate);
    cr_expect(gate->status == status && strstr(gate->err, words), "%s against %s: %d, %s%s", candidate, base,
              gate->status, gate->err, gate->out);
    json_object *answer = parsed(gate->out);
    cr_expect_str_eq(json_text(answer, "gate"), status == 0 ? "passed" : status == 3 ? "failed" : "inconclusive");
    return answer;
}

/* A neighbour has the core for `lost_ms` first. */
static void run_for(struct script *script, int64_t own_ns, int lost_ms) {
    struct script_thread *thread = script_spawn(script, path_workload("quarters"), 0);
    if (lost_ms)
        run_neighbour(script, lost_ms);
    script_compute(thread, own_ns, STACK("main", "decode"));
    script_exit(thread);
}

static int64_t usual_ns(int index) {
    return MS(20) + 20 * NS_PER_US * (index % 3);
}

static void plain(struct script *script, int index) {
    run_for(script, usual_ns(index), 0);
}

static void slower(struct script *script, int index) {
    run_for(script, usual_ns(index) * 13 / 10, 0);
}

static void tenfold(struct script *script, int index) {
    run_for(script, 10 * usual_ns(index), 0);
}

Test(gate, few_iterations_decide_only_a_large_change) {
    struct script *script = begin_script();
    simulate_repeats(script, "one", 1, plain);
    simulate_repeats(script, "one-tenfold", 1, tenfold);
    simulate_repeats(script, "three", 3, plain);
    simulate_repeats(script, "three-again", 3, plain);
    simulate_repeats(script, "three-tenfold", 3, tenfold);
    end_script(script);
    json_object *answer = expect_gate("one", "one-tenfold", 5, "at least 4 iterations");
    cr_expect(g_str_equal(json_text(answer, "verdict"), "inconclusive") && json_int(answer, "iterations_needed") == 4);
    cr_expect_eq(GATE("one", "one-tenfold", "--allow-inconclusive")->status, 0);
    expect_gate("three", "three-again", 5, "at least 4 iterations");
    expect_gate("three", "three-tenfold", 3, "");
    cr_expect_eq(GATE("three", "three-tenfold", "--allow-inconclusive")->status, 3);
    expect_refusal(GATE("three", "three-again", "--max-repeat", "9"), 2, "--max-repeat is for comparing commands");
}

Test(gate, a_run_that_did_not_finish_cannot_pass) {
    struct script *script = begin_script();
    simulate_repeats(script, "base", 6, plain);
    simulate_repeats(script, "whole", 6, plain);
    doc_set_bool(simulate_repeats(script, "killed", 6, plain), "finished", false);
    doc_set_bool(simulate_repeats(script, "killed-slower", 6, slower), "finished", false);
    end_script(script);
    expect_gate("base", "whole", 0, "");
    cr_expect_str_eq(json_text(expect_gate("base", "killed", 5, "did not finish"), "verdict"), "inconclusive");
    expect_gate("killed", "base", 5, "did not finish");
    expect_gate("base", "killed-slower", 3, "");
}

static void seldom_slow(struct script *script, int index) {
    run_for(script, usual_ns(index) * (index % 10 == 4 ? 20 : 1), 0);
}

static void seldom_slow_and_then_disturbed(struct script *script, int index) {
    run_for(script, usual_ns(index) * (index % 10 == 4 ? 20 : 1), index % 10 == 4 ? 30 : 0);
}

static void seldom_disturbed(struct script *script, int index) {
    run_for(script, usual_ns(index), index % 10 == 4 ? 380 : 0);
}

Test(gate, a_seldom_cost_counts_unless_an_outsider_caused_it) {
    struct script *script = begin_script();
    simulate_repeats(script, "base", 100, plain);
    simulate_repeats(script, "few", 10, seldom_slow);
    simulate_repeats(script, "many", 100, seldom_slow);
    simulate_repeats(script, "also-disturbed", 100, seldom_slow_and_then_disturbed);
    simulate_repeats(script, "only-disturbed", 100, seldom_disturbed);
    end_script(script);
    json_object *answer = expect_gate("base", "few", 5, "the mean of wall time");
    json_object *wall = row_where(json_member(answer, "metrics"), "kind", "wall");
    cr_expect_str_eq(json_text(answer, "verdict"), "inconclusive");
    cr_expect_float_eq(json_double(wall, "change"), 0, 0.001);
    cr_expect_float_eq(json_double(json_member(wall, "mean"), "change"), 1.9, 0.01);
    for (const char *const *name = ARGS("many", "also-disturbed"); *name; name++) {
        answer = expect_gate("base", *name, 3, "");
        cr_expect_str_eq(json_text(answer, "statistic"), "mean");
        cr_expect_float_eq(json_double(answer, "change"), 1.9, 0.01);
    }
    cr_expect_not_null(strstr(RINGSIDE("compare", "base", "many")->out, "regression: mean of wall time +19"));
    expect_gate("base", "only-disturbed", 0, "");
}

static void hogged(struct script *script, int index) {
    run_for(script, usual_ns(index), 20);
}

Test(gate, a_side_beside_a_hog_is_not_comparable) {
    struct script *script = begin_script();
    simulate_repeats(script, "hogged", 8, hogged);
    simulate_repeats(script, "plain", 8, plain);
    simulate_repeats(script, "slower", 8, slower);
    simulate_repeats(script, "tenfold", 8, tenfold);
    end_script(script);
    cr_expect_str_eq(json_text(expect_gate("hogged", "slower", 5, "not comparable"), "verdict"), "inconclusive");
    cr_expect_str_eq(json_text(expect_gate("plain", "hogged", 5, "not comparable"), "verdict"), "inconclusive");
    expect_gate("hogged", "tenfold", 3, "");
}

static const char *score(const char *name, const char *harness, int work, const char *values) {
    return text_of("{\"name\": \"%s\", \"unit\": \"ns\", \"better\": \"lower\", \"harness\": \"%s\", \"work\": %d, "
                   "\"values\": [%s]}",
                   name, harness, work, values);
}

/* Returns the run's iterations. */
static json_object *add_scores(json_object *run, const char *first, const char *second) {
    FOR_EACH_ROW(iteration, json_member(run, "iterations")) {
        doc_set(iteration, "scores", json_parse(text_of("[%s%s%s]", first, second ? "," : "", second ?: "")));
    }
    return json_member(run, "iterations");
}

Test(gate, wall_time_is_gated_only_for_the_same_work) {
    struct script *script = begin_script();
    add_scores(simulate_repeats(script, "base", 6, plain), score("A", "go", 10, "100.0"), NULL);
    add_scores(simulate_repeats(script, "more", 6, slower), score("A", "go", 99, "50.0"), NULL);
    add_scores(simulate_repeats(script, "same", 6, slower), score("A", "go", 10, "100.0"), NULL);
    end_script(script);
    cr_expect_str_eq(json_text(expect_gate("base", "more", 0, ""), "verdict"), "improvement");
    expect_gate("base", "same", 3, "");
}

static const char *rate(int value) {
    return text_of("{\"name\": \"A\", \"unit\": \"MB/s\", \"better\": \"higher\", \"values\": [%d]}", value);
}

Test(gate, a_rate_that_falls_is_a_regression) {
    struct script *script = begin_script();
    add_scores(simulate_repeats(script, "fast", 6, plain), rate(90), NULL);
    add_scores(simulate_repeats(script, "slow", 6, plain), rate(30), NULL);
    end_script(script);
    cr_expect_float_eq(json_double(expect_gate("fast", "slow", 3, ""), "change"), 2, 1e-6);
    cr_expect_str_eq(json_text(expect_gate("slow", "fast", 0, ""), "verdict"), "improvement");
}

Test(gate, every_score_of_the_base_must_be_compared) {
    const char *a = score("A", "google", 0, "100.0"), *b = score("B", "google", 0, "100.0");
    struct script *script = begin_script();
    add_scores(simulate_repeats(script, "base", 6, plain), a, b);
    add_scores(simulate_repeats(script, "fewer", 6, plain), a, NULL);
    add_scores(simulate_repeats(script, "aggregates", 6, plain), a, score("B", "google", 0, ""));
    doc_set(json_item(add_scores(simulate_repeats(script, "hole", 6, plain), a, b), 2), "scores", NULL);
    FOR_EACH_ROW(iteration, add_scores(simulate_repeats(script, "stale", 6, plain), a, b)) {
        doc_set_string(iteration, "results_note",
                       "the command did not write out, so its scores are older than the run");
    }
    end_script(script);
    expect_gate("fewer", "base", 0, "");
    expect_gate("base", "fewer", 5, "no score for 'B'");
    expect_gate("base", "aggregates", 5, "'B' has only aggregates");
    expect_gate("aggregates", "base", 5, "'B' has only aggregates");
    expect_gate("base", "hole", 5, "no score in some iterations");
    expect_gate("base", "stale", 5, "did not write");
    expect_gate("stale", "base", 5, "did not write");
}

Test(gate, repeats_in_one_execution_are_not_executions) {
    struct script *script = begin_script();
    for (const char *const *harness = ARGS("google", "jmh"); *harness; harness++)
        for (const int *ns = (const int[]){100, 120, 200, 0}; *ns; ns++)
            add_scores(simulate_repeats(script, text_of("%s-%d", *harness, *ns), 1, plain),
                       score("A", *harness, 0, text_of("%d.0, %d.1, %d.2, %d.3, %d.4", *ns, *ns, *ns, *ns, *ns)), NULL);
    end_script(script);
    expect_gate("google-100", "google-120", 5, "at least 4 iterations");
    expect_gate("google-120", "google-100", 5, "at least 4 iterations");
    expect_gate("google-100", "google-200", 3, "");
    expect_gate("jmh-100", "jmh-120", 3, "");
}

static void often_disturbed(struct script *script, int index) {
    run_for(script, usual_ns(index), index % 4 == 1 ? 20 : 0);
}

static void otherwise_disturbed(struct script *script, int index) {
    run_for(script, usual_ns(index), index % 4 == 2 ? 20 : 0);
}

Test(gate, noise_that_keeps_to_one_side_is_not_erased) {
    struct script *script = begin_script();
    doc_set_string(simulate_repeats(script, "plain", 60, plain), "pairing", "p");
    doc_set_string(simulate_repeats(script, "often", 60, often_disturbed), "pairing", "p");
    doc_set_string(simulate_repeats(script, "otherwise", 60, otherwise_disturbed), "pairing", "p");
    end_script(script);
    expect_gate("plain", "often", 5, "not comparable");
    expect_gate("otherwise", "often", 0, "");
}

static void count_operations(json_object *run, int lost) {
    FOR_EACH_ROW(iteration, json_member(run, "iterations")) {
        doc_set(iteration, "marks",
                json_parse(text_of("{\"names\": [], \"phases\": [], \"ops\": [[0, 100]], \"lost\": %d}", lost)));
    }
}

Test(gate, operations_that_were_counted_in_part_cannot_pass) {
    struct script *script = begin_script();
    count_operations(simulate_repeats(script, "base", 6, plain), 0);
    count_operations(simulate_repeats(script, "whole", 6, plain), 0);
    count_operations(simulate_repeats(script, "lossy", 6, plain), 3);
    end_script(script);
    expect_gate("base", "whole", 0, "");
    expect_gate("base", "lossy", 5, "marks of the candidate were lost");
}
