/* Damage to a store: what `check` lists, and that queries lose no more than they say. */
#include <inttypes.h>

#include "common/corrupt.h"
#include "common/simulated.h"
#include "common/stress.h"

SUITE(damage);

enum {
    SEED = 7,
    ROUNDS = 60
};

#define ON_FIRST_CPU "--run", "last", "--all-tasks", "--cpu", "0"

Test(damage, every_harm_to_a_segment_is_listed_and_what_is_missing_lies_in_a_gap) {
    simulate_switcher("switcher", 300);
    cr_assert_str_eq(json_text(check_store(), "verdict"), "intact", "%s", shown(check_store()));
    shell("cp -a store whole");
    GRand *random = g_rand_new_with_seed(SEED);
    const char *const rings[] = {"samples", "sched"}, *const types[] = {"sample", "switch"};
    json_object *const full_ranges[] = {ROWS("events", ON_FIRST_CPU, "--type", "sample"),
                                        ROWS("events", ON_FIRST_CPU, "--type", "switch")};
    for (int round = 0; round < ROUNDS; round++) {
        int ring = round % 2;
        enum harm harm = round < 2 ? HARM_DELETE : round / 2 % HARM_DELETE;
        const char *name = text_of("cpu0000/%s-*.seg", rings[ring]);
        const char *path = first_file(name);
        off_t offset = g_rand_int_range(random, 0, (gint32)folder_bytes(path));
        const char *what = text_of("harm %d at %jd of %s", harm, (intmax_t)offset, name);
        if (do_harm(path, harm, offset)) {
            json_object *faults = json_member(check_store(), "rows");
            cr_expect_gt(count_where(faults, "file", path + strlen(store) + 1), 0, "%s is not listed: %s", what,
                         shown(faults));
        }
        json_object *gaps = gaps_of(QUERY(ring ? "sched" : "top", ON_FIRST_CPU));
        size_t outside = 0, left = json_length(ROWS("events", ON_FIRST_CPU, "--type", types[ring]));
        FOR_EACH_ROW(event, full_ranges[ring]) {
            outside += !is_in_gap(event, gaps, rings[ring]);
        }
        cr_expect(left >= outside && left <= json_length(full_ranges[ring]),
                  "%s: %zu left, and %zu lie outside the gaps %s", what, left, outside, shown(gaps));
        if (harm == HARM_FLIP)
            cr_expect_gt(left, json_length(full_ranges[ring]) / 2, "%s cost more than a block", what);
        shell("rm -r store; cp -a whole store");
    }
    g_rand_free(random);
}

static void expect_fault(const char *verdict, const char *fault, const char *words) {
    json_object *result = check_store();
    cr_expect_str_eq(json_text(result, "verdict"), verdict);
    cr_expect_not_null(strstr(json_text(row_where(json_member(result, "rows"), "fault", fault), "effect"), words), "%s",
                       shown(result));
}

Test(damage, a_store_without_its_marker_is_still_read) {
    simulate_split("split", 3);
    int64_t samples = json_sum(ROWS("top", "--run", "last"), "samples");
    for (const enum harm *harm = (const enum harm[]){HARM_FLIP, HARM_DELETE, HARM_COUNT}; *harm != HARM_COUNT; harm++) {
        do_harm(first_file("ringside.store"), *harm, 70);
        expect_fault("damaged", "damaged", "copy this file");
        cr_expect_eq(json_sum(ROWS("top", "--run", "last"), "samples"), samples);
        cr_expect(has_note(QUERY("top"), "marker"));
    }
}

Test(damage, a_run_or_an_object_costs_only_itself) {
    simulate_split("split", 3);
    simulate_named("named", "other");
    int64_t samples = json_sum(ROWS("top", "--run", "named"), "samples");
    do_harm(first_file("runs/*1.run"), HARM_TRUNCATE, 0);
    expect_fault("damaged", "cut short", "the run is lost");
    shell("rm store/runs/*1.run store/objects/*.symbols");
    expect_fault("incomplete", "missing", "has no names");
    json_object *result = QUERY("top", "--run", "named");
    cr_expect_eq(json_sum(json_member(result, "rows"), "samples"), samples);
    cr_expect_gt(json_int(json_member(result, "quality"), "unresolved_frames"), 0);
    do_harm(first_file("objects/*.debug"), HARM_FLIP, 100);
    expect_fault("damaged", "damaged", "the lines of");
    do_harm(first_file("objects/*.code"), HARM_FLIP, 100);
    expect_fault("damaged", "damaged", "the instructions of");
}

Test(damage, a_deleted_run_is_listed_unless_it_may_have_aged_out) {
    for (int i = 0; i < 3; i++)
        simulate_split("split", 1);
    shell("mv store/runs/*1.run aside");
    cr_expect_eq(count_where(json_member(check_store(), "rows"), "file", "runs/0000000001.run"), 0);
    shell("mv aside store/runs/0000000001.run");
    for (int id = 2; id <= 3; id++) {
        const char *name = text_of("runs/%010d.run", id);
        cr_expect_null(json_find(json_member(check_store(), "rows"), "file", name));
        shell(text_of("mv store/%s aside", name));
        cr_expect_str_eq(json_text(row_where(json_member(check_store(), "rows"), "file", name), "fault"), "missing");
        shell(text_of("mv aside store/%s", name));
    }
}

Test(damage, a_deleted_core_is_listed_and_is_a_gap) {
    simulate_switcher("switcher", 30);
    shell("rm -r store/cpu0001");
    cr_expect_str_eq(json_text(row_where(json_member(check_store(), "rows"), "file", "cpu0001"), "fault"), "missing");
    json_object *results[] = {QUERY("sched", "--run", "last"), QUERY("sched"), QUERY("top")};
    for (size_t i = 0; i < G_N_ELEMENTS(results); i++) {
        json_object *gap = row_where(gaps_of(results[i]), "reason", "missing");
        cr_expect_eq(json_int(gap, "duration_ns"), json_int(json_member(results[i], "window"), "duration_ns"));
        cr_expect(has_note(results[i], "nothing of CPU 1"));
    }
    cr_expect_eq(json_length(gaps_of(QUERY("top", "--cpu", "0"))), 0);
    cr_expect_str_eq(json_text(QUERY("explain", "--run", "last"), "verdict"), "unknown");
}

Test(damage, an_older_run_does_not_answer_for_a_deleted_one) {
    for (const char *const *name = ARGS("nightly", "nightly", "other", "nightly"); *name; name++)
        simulate_split(*name, 1);
    shell("rm store/runs/*4.run");
    expect_refusal(RINGSIDE("top", "--run", "nightly"), 1, "is run 4, which was deleted");
    expect_refusal(RINGSIDE("compare", "1", "nightly"), 1, "is run 4, which was deleted");
    expect_refusal(RINGSIDE("top", "--run", "last"), 1, "is run 4, which was deleted");
    expect_int(json_int(json_member(QUERY("top", "--run", "other"), "window"), "run"), 3);
    expect_int(json_int(json_member(QUERY("top", "--run", "2"), "window"), "run"), 2);
    simulate_split("nightly", 1);
    expect_int(json_int(json_member(QUERY("top", "--run", "nightly"), "window"), "run"), 5);
}

Test(damage, a_saved_file_is_checked_too) {
    simulate_split("split", 3);
    const char *path = path_join(scratch, "saved");
    succeed(RINGSIDE("save", "--run", "last", "-o", path));
    store = path;
    cr_expect_str_eq(json_text(check_store(), "verdict"), "intact", "%s", shown(check_store()));
    do_harm(path, HARM_FLIP, (off_t)folder_bytes(path) / 2);
    cr_expect_str_eq(json_text(check_store(), "verdict"), "damaged");
    do_harm(path, HARM_TRUNCATE, (off_t)folder_bytes(path) - 1000);
    expect_fault("damaged", "cut short", "at its end");
    cr_expect_gt(json_sum(ROWS("top"), "samples"), 100);
}

Test(damage, a_damaged_block_of_a_storm_is_a_gap_and_the_rest_is_readable) {
    simulate_storm("storm", 300000);
    const char *path = first_file("cpu0000/sched-*.seg");
    do_harm(path, HARM_FLIP, (off_t)folder_bytes(path) / 2);
    json_object *result = QUERY("sched", "--run", "last");
    int64_t switches = json_sum(json_member(result, "rows"), "switches");
    cr_expect(switches > 0 && switches < 300000, "%" PRId64 " switches", switches);
    cr_expect_gt(json_length(gaps_of(result)), 0);
}
