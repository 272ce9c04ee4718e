/* Which iterations a comparison leaves out, and how it ranks functions, on made-up runs. */
#include <math.h>

#include "compare/comparison.h"
#include "fixture.h"

enum {
    COUNT = 9
};

static struct measurements *run_with(int64_t id, const char *kernel, const double *noise) {
    struct measurements *run = measurements_new(COUNT);
    run->run = json_object_new_object();
    doc_set_int(run->run, "id", id);
    doc_set_string(doc_add_map(run->run, "host"), "kernel", kernel);
    run->is_complete[METRIC_FUNCTION] = true;
    struct metric *wall = measurements_add(run, &(struct metric){METRIC_WALL, "wall time", "ns", .worse = 1});
    for (int i = 0; i < COUNT; i++) {
        run->iterations[i] = (struct iteration_facts){.noise_share = noise[i], .disturbed = noise[i] > 0};
        wall->values[i] = (1000 + i) / (1 - noise[i]);
    }
    return run;
}

static char *left_out(const struct answer *answer, const char *side) {
    GString *marks = g_string_new(NULL);
    for (size_t i = 0; i < COUNT; i++)
        g_string_append_c(
            marks, doc_bool(doc_at(doc_get(doc_get(answer->doc, side), "iterations"), i), "left_out") ? 'x' : '.');
    return g_string_free(marks, FALSE);
}

static const struct comparison_rules rules = {0.98, 0.02, true};
static const double much[COUNT] = {0.1, 0, 0.5, 0.2, 0, 0.3}, little[COUNT] = {0, 0.4}, none[COUNT];

Test(sides, noisiest_third_is_left_out_and_hosts_are_told_apart) {
    g_autoptr(measurements) base = run_with(1, "6.1", much);
    g_autoptr(measurements) candidate = run_with(2, "6.2", little);
    g_autoptr(answer) answer = answer_new();
    comparison_make(base, candidate, rules, answer);
    assert_text(left_out(answer, "base"), "..xx.x...");
    assert_text(left_out(answer, "candidate"), ".x.......");
    cr_expect_not(doc_bool(answer->doc, "gate_failed"));
    cr_expect_str_eq(doc_string(doc_at(doc_get(answer->doc, "differences"), 0), "what"), "host.kernel");
}

Test(sides, runs_that_took_turns_lose_whole_pairs) {
    g_autoptr(measurements) base = run_with(1, "6.1", much);
    g_autoptr(measurements) candidate = run_with(2, "6.1", little);
    base->pairing = json_object_get(candidate->pairing = json_object_new_string("one"));
    g_autoptr(answer) answer = answer_new();
    comparison_make(base, candidate, rules, answer);
    assert_text(left_out(answer, "base"), ".xx..x...");
    assert_text(left_out(answer, "candidate"), ".xx..x...");
}

Test(sides, many_unchanged_functions_give_few_findings) {
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    int false_findings = 0;
    for (int trial = 0; trial < 40; trial++) {
        g_autoptr(measurements) base = run_with(1, "6.1", none);
        g_autoptr(measurements) candidate = run_with(2, "6.1", none);
        for (int function = 0; function < 2 * 100; function++) {
            g_autofree char *name = g_strdup_printf("f%d", function / 2);
            struct metric *metric = measurements_add(function % 2 ? candidate : base,
                                                     &(struct metric){METRIC_FUNCTION, name, "ns", .worse = 1});
            for (int i = 0; i < COUNT; i++)
                metric->values[i] =
                    1e6 * (50 + g_rand_double(random) + g_rand_double(random) + (function == 15 ? 10 : 0));
        }
        g_autoptr(answer) answer = answer_new();
        comparison_make(base, candidate, rules, answer);
        cr_assert(doc_bool(doc_at(answer->rows, 0), "significant"));
        cr_assert_str_eq(doc_string(doc_at(answer->rows, 0), "function"), "f7");
        false_findings += doc_bool(doc_at(answer->rows, 1), "significant");
    }
    cr_expect_leq(false_findings, 3);
}
