/* The verdicts and the gate of contention, on threads whose every sample is known. */
#include "common/simulated.h"

SUITE(contention);

static json_object *contention_at_distance(int ms, uint64_t distance) {
    struct one_run recording = begin_one_run("atomics");
    run_atomics(recording.script, ms, distance);
    end_one_run(recording);
    return QUERY("contention", "--run", "last");
}

Test(contention, the_distance_tells_true_sharing_from_false_and_from_none) {
    json_object *rows = json_member(contention_at_distance(600, 8), "rows"), *line = json_item(rows, 0);
    cr_assert_eq(json_length(rows), 1);
    cr_expect_str_eq(json_text(line, "kind"), "false");
    cr_expect_str_eq(json_text(line, "symbol"), "counter");
    expect_int(json_int(line, "stall_ns"), MS(1200));
    cr_expect_str_eq(json_text(row_where(json_member(line, "accesses"), "offset", "8"), "field"), "counter[1]");
    cr_expect_str_eq(json_text(json_item(json_member(contention_at_distance(600, 0), "rows"), 0), "kind"), "true");
    cr_expect_str_eq(json_text(contention_at_distance(600, 256), "verdict"), "none found");
}

Test(contention, gate_fails_only_above_its_loss) {
    simulate_false_sharing("p_atomic", 600);
    cr_expect_eq(RINGSIDE("contention", "--run", "last", "--fail-above", "25%")->status, 3);
    cr_expect_eq(RINGSIDE("contention", "--run", "last", "--fail-above", "60%")->status, 5);
    cr_expect_eq(RINGSIDE("contention", "--run", "last", "--fail-above", "100%")->status, 0);
    for (const char *const *typed = ARGS("5", "-1%", "200%", "five%"); *typed; typed++)
        expect_refusal(RINGSIDE("contention", "--run", "last", "--fail-above", *typed), 2, *typed);
}

Test(contention, too_few_samples_or_one_core_are_not_none_found) {
    cr_expect_str_eq(json_text(contention_at_distance(30, 256), "verdict"), "too few samples");
    simulate_false_sharing("p_atomic", 600);
    cr_expect_str_eq(json_text(QUERY("contention", "--run", "last", "--cpu", "0"), "verdict"), "too few samples");
}

static int gate_at(const char *limit) {
    return RINGSIDE("contention", "--run", "last", "--fail-above", limit)->status;
}

Test(contention, gate_is_inconclusive_without_enough_samples) {
    contention_at_distance(30, 256);
    cr_expect_eq(gate_at("5%"), 5);
    cr_expect_eq(RINGSIDE("contention", "--run", "last", "--fail-above", "5%", "--allow-inconclusive")->status, 0);
    contention_at_distance(600, 256);
    cr_expect(gate_at("5%") == 0 && gate_at("0.5%") == 5);
    shell("rm store/*/samples-*");
    cr_expect_eq(gate_at("5%"), 5);
}

Test(contention, gate_is_inconclusive_within_the_range_and_its_sampling_error) {
    struct one_run recording = begin_one_run("half");
    run_atomics(recording.script, 300, 8);
    run_split(recording.script, 6);
    end_one_run(recording);
    cr_expect(gate_at("12%") == 3 && gate_at("14%") == 5 && gate_at("47%") == 5 && gate_at("51%") == 0);
}
