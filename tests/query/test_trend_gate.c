/* The gates that judge a run by the history of its name: those of trend and of compare. */
#include "common/nightly.h"

SUITE(trend_gate);

static const struct night usual = {0};

static void expect_gate(const char *run, int status, const char *words) {
    struct child *gate = RINGSIDE("trend", "nightly", "--fail-above", "2%", "--run", run);
    cr_expect(gate->status == status && strstr(status == 5 ? gate->err : gate->out, words), "run %s: %d, %s%s", run,
              gate->status, gate->err, gate->out);
}

Test(trend_gate, the_newest_run_is_held_to_the_present_level) {
    struct script *script = begin_script();
    simulate_nights(script, 10, usual);
    simulate_night(script, (struct night){.extra_ms = 2});
    simulate_nights(script, 4, usual);
    simulate_nights(script, 5, (struct night){.extra_ms = 10});
    simulate_night(script, usual);
    end_script(script);
    expect_gate("1", 5, "there are 0");
    expect_gate("5", 5, "it takes 5 earlier runs with wall time, and there are 4");
    expect_gate("10", 0, "Run 10 passes the gate of 2%");
    expect_gate("11", 5, "the change in wall time lies between");
    expect_gate("16", 3, "Run 16 fails the gate of 2%");
    expect_gate("17", 3, "fails");
    expect_gate("20", 0, "passes");
    expect_gate("21", 0, "wall time -9.");
    cr_expect_eq(RINGSIDE("trend", "nightly", "--fail-above", "2%", "--run", "5", "--allow-inconclusive")->status, 0);
    cr_expect_eq(RINGSIDE("trend", "nightly", "--fail-above", "2%", "--tag", "branch=none")->status, 5);
    cr_expect_eq(RINGSIDE("trend", "nightly", "--run", "16")->status, 0);
}

Test(trend_gate, an_older_run_never_stands_in_for_an_unusable_one) {
    struct script *script = begin_script();
    simulate_nights(script, 8, usual);
    simulate_night(script, (struct night){.neighbour_ms = 30});
    doc_set_int(doc_at(doc_get(simulate_night(script, usual), "iterations"), 0), "exit_code", 1);
    doc_set_bool(simulate_night(script, usual), "finished", false);
    end_script(script);
    expect_gate("9", 5, "left out as disturbed");
    expect_gate("10", 5, "left out as failed");
    expect_gate("11", 5, "left out as unfinished");
}

Test(trend_gate, scores_decide_in_their_own_direction_and_must_not_go_missing) {
    static const struct {
        double rate, allocations;
        int extra_ms;
    } nights[] = {{600, 0, 20}, {400, 0}, {500, 1}, {0, 0}};
    struct script *script = begin_script();
    for (int i = -12; i < (int)G_N_ELEMENTS(nights); i++) {
        json_object *run = simulate_night(script, (struct night){i < 0 ? 0 : nights[i].extra_ms});
        add_night_score(run, "allocations", "allocs/op", i < 0 ? 0 : nights[i].allocations);
        if (i < 0 || nights[i].rate > 0)
            add_night_score(run, "copy", "MB/s", i < 0 ? 500 + i % 2 : nights[i].rate);
        if (i < 0 && i % 2)
            add_night_score(run, "every other night", "ns", 1);
        if (i == 0)
            add_night_score(run, "new", "ns", 1);
    }
    end_script(script);
    expect_gate("13", 0, "passes");
    expect_gate("14", 3, "copy in MB/s +24.9% slower");
    expect_gate("15", 3, "allocations in allocs/op changed from 0");
    expect_gate("16", 5, "no value for 'copy'");
}

static json_object *compared(const char *base, const char *candidate, int status) {
    struct child *gate = RINGSIDE("compare", "--json", "--fail-above", "2%", base, candidate);
    cr_expect_eq(gate->status, status, "%s against %s: %d, %s", candidate, base, gate->status, gate->err);
    return parsed(gate->out);
}

static int64_t history_runs_of(json_object *result) {
    return json_int(row_where(json_member(result, "metrics"), "name", "wall time"), "history_runs");
}

Test(trend_gate, history_lets_compare_judge_single_executions) {
    struct script *script = begin_script();
    simulate_nights(script, 8, usual);
    simulate_nights(script, 10, (struct night){.extra_ms = 10});
    end_script(script);
    cr_expect_eq(history_runs_of(compared("3", "4", 5)), 0);
    cr_expect(has_note(compared("7", "8", 0), "in wall time over 6 earlier runs"));
    cr_expect_eq(history_runs_of(compared("8", "9", 3)), 7);
    cr_expect_eq(history_runs_of(compared("12", "13", 5)), 0);
    cr_expect_eq(history_runs_of(compared("17", "18", 0)), 8);
}

static int validate_ms;

static void steady(struct script *script, G_GNUC_UNUSED int index) {
    run_quarters(script, validate_ms);
}

Test(trend_gate, history_widens_compare_unless_the_runs_took_turns) {
    static const int times_ms[] = {20, 27, 23, 18, 26, 21, 25, 19, 26, 19, 26};
    struct script *script = begin_script();
    for (size_t i = 0; i < G_N_ELEMENTS(times_ms); i++) {
        validate_ms = times_ms[i];
        doc_set_string(simulate_repeats(script, "nightly", 4, steady), "pairing", i >= 9 ? "same" : NULL);
    }
    end_script(script);
    compared("1", "2", 3);
    cr_expect_str_eq(json_text(compared("8", "9", 5), "verdict"), "inconclusive");
    cr_expect_eq(history_runs_of(compared("10", "11", 3)), 0);
}
