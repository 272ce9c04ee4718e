/* After damage to the committed stores, no answer changes without saying so, and no verdict turns good. */
#include <glob.h>

#include "common/corrupt.h"

SUITE(damaged_answers);

enum {
    SEED = 5,
    ROUNDS = 80,
    HEADER_SIZE = 64
};

static void copy_fixture(const char *name) {
    shell(text_of("rm -rf store; cp -r \"$SOURCES/../stores/v1/%s\" store", name));
    store = path_join(scratch, "store");
}

/* Where a text occurs in a file for that time, counted from 1. */
static off_t offset_of(const char *path, const char *text, int occurrence) {
    const char *script = text_of("echo at $(grep -abo '%s' '%s' | sed -n %dp | cut -d: -f1)", text, path, occurrence);
    return printed_number(shell(script), "at");
}

static const char *harm_at_random(GRand *random) {
    glob_t found;
    cr_assert_eq(glob(path_join(store, "cpu*/s[ac]*.seg"), 0, NULL, &found), 0);
    const char *path = text_of("%s", found.gl_pathv[g_rand_int_range(random, 0, (gint32)found.gl_pathc)]);
    globfree(&found);
    /* Without its index, a segment's blocks are found by their headers. */
    bool has_index = g_rand_boolean(random);
    if (!has_index)
        do_harm(path, HARM_TRUNCATE, (off_t)folder_bytes(path) - 1);
    enum harm harm = g_rand_boolean(random) ? HARM_FLIP : (enum harm)g_rand_int_range(random, 0, HARM_COUNT);
    off_t offset = g_rand_int_range(random, 0, (gint32)folder_bytes(path));
    do_harm(path, harm, offset);
    return text_of("harm %d at %jd of %s, %s its index", harm, (intmax_t)offset, path, has_index ? "with" : "without");
}

Test(damaged_answers, rows_that_change_come_with_a_gap_also_in_a_saved_file) {
    const char *const *const queries[] = {ARGS("sched", "--run", "demo"),
                                          ARGS("top", "--run", "demo", "--by", "thread,function")};
    copy_fixture("recorded");
    json_object *const full_ranges[] = {query(queries[0]), query(queries[1])};
    cr_assert_eq(json_length(gaps_of(full_ranges[0])) + json_length(gaps_of(full_ranges[1])), 0);
    GRand *random = g_rand_new_with_seed(SEED);
    int changed = 0;
    for (int round = 0; round < ROUNDS; round++) {
        copy_fixture("recorded");
        const char *what = harm_at_random(random), *const places[] = {store, path_join(scratch, "saved")};
        succeed(RINGSIDE("save", "--run", "demo", "-o", places[1]));
        for (int i = 0; i < 4; i++) {
            store = places[i / 2];
            json_object *result = query(queries[i % 2]);
            bool differs = !json_object_equal(json_member(result, "rows"), json_member(full_ranges[i % 2], "rows"));
            changed += differs;
            cr_expect(!differs || json_length(gaps_of(result)), "%s changed %s of %s: %s", what, queries[i % 2][0],
                      store, shown(json_member(result, "quality")));
        }
    }
    cr_expect_gt(changed, ROUNDS / 4);
    g_rand_free(random);
}

static const char *verdict_on_process(void) {
    return json_text(QUERY("explain", "--pid", "100", "--until", "2026-09-21T14:30:00.075Z", "--max-noise", "4%"),
                     "verdict");
}

Test(damaged_answers, a_disturbed_process_does_not_turn_quiet) {
    copy_fixture("simulated");
    cr_assert_str_eq(verdict_on_process(), "disturbed");
    const char *path = first_file("cpu0000/sched-*");
    off_t dictionary = offset_of(path, "RSBK", 2), records = offset_of(path, "RSBK", 3);
    do_harm(path, HARM_FLIP, dictionary + HEADER_SIZE);
    cr_expect_str_eq(verdict_on_process(), "unknown");
    copy_fixture("simulated");
    do_harm(path, HARM_TRUNCATE, records);
    cr_expect_str_eq(verdict_on_process(), "unknown");
}

Test(damaged_answers, the_torn_end_of_a_store_without_a_daemon_is_a_gap) {
    copy_fixture("recorded");
    size_t gaps = json_length(gaps_of(QUERY("top", "--since", "2026-12-25T22:02:38.6Z")));
    const char *path = first_file("cpu0001/samples-*4.seg");
    do_harm(path, HARM_TRUNCATE, offset_of(path, "RSBK", 4) + HEADER_SIZE); /* in the records after a dictionary */
    cr_expect_gt(json_length(gaps_of(QUERY("top", "--since", "2026-12-25T22:02:38.6Z"))), gaps);
    write_file("store/control.sock", ""); /* as a daemon that was killed long ago leaves it */
    cr_expect_gt(json_length(gaps_of(QUERY("top", "--since", "2026-12-25T22:02:38.6Z"))), gaps);
}

Test(damaged_answers, contention_is_not_dismissed_without_the_samples_of_its_partner) {
    for (const enum harm *harm = (const enum harm[]){HARM_FLIP, HARM_DELETE, HARM_COUNT}; *harm != HARM_COUNT; harm++) {
        copy_fixture("recorded");
        cr_assert_str_eq(json_text(QUERY("contention", "--run", "demo"), "verdict"), "contended");
        const char *path = first_file("cpu0000/samples-*");
        do_harm(path, *harm, offset_of(path, "RSBK", 3) + HEADER_SIZE); /* the dictionary that has the threads */
        json_object *result = QUERY("contention", "--run", "demo");
        cr_expect_str_eq(json_text(result, "verdict"), "too few samples");
        cr_expect_null(json_find(gaps_of(result), "reason", "aged out"), "the other core has that time");
    }
}

Test(damaged_answers, a_run_that_does_not_list_its_cores_still_misses_one) {
    copy_fixture("recorded");
    int64_t switches = json_int(row_where(ROWS("stat", "--run", "demo"), "event", "context-switches"), "value");
    shell("rm -r store/cpu0000");
    cr_expect(has_note(QUERY("sched", "--run", "demo"), "nothing of CPU 0"));
    expect_near("switches", json_int(row_where(ROWS("stat", "--run", "demo"), "event", "context-switches"), "value"),
                switches, 0.05, 0);
}

Test(damaged_answers, an_older_run_does_not_pass_for_a_damaged_one) {
    copy_fixture("recorded");
    const char *saved = path_join(scratch, "saved");
    succeed(RINGSIDE("save", "-o", saved));
    store = saved;
    do_harm(saved, HARM_FLIP, offset_of(saved, "./marked", 1));
    expect_refusal(RINGSIDE("top", "--run", "last"), 1, "the file of run 2");
    cr_expect(has_note(QUERY("top", "--run", "demo"), "newer run of that name"));
    succeed(RINGSIDE("save", "-o", path_join(scratch, "again")));
    store = path_join(scratch, "again");
    expect_refusal(RINGSIDE("top", "--run", "last"), 1, "the file of run 2");
}

Test(damaged_answers, a_saved_file_outlives_its_run) {
    copy_fixture("saved.ringside");
    int64_t samples = json_sum(ROWS("top"), "samples");
    do_harm(store, HARM_FLIP, offset_of(store, "./marked", 1));
    json_object *result = QUERY("top");
    cr_expect_eq(json_sum(json_member(result, "rows"), "samples"), samples);
    cr_expect(has_note(result, "the run in this file is damaged"));
}

/* Saves with one flag or none, and makes the file the store. */
static void save_and_use(const char *flag) {
    succeed(RINGSIDE("save", "-o", path_join(scratch, "saved"), flag));
    store = path_join(scratch, "saved");
}

Test(damaged_answers, a_dictionary_that_is_stepped_over_is_noted) {
    copy_fixture("simulated");
    const char *path = first_file("cpu0000/summary-*");
    do_harm(path, HARM_FLIP, offset_of(path, "RSBK", 2));
    do_harm(path, HARM_TRUNCATE, (off_t)folder_bytes(path) - 1);
    cr_expect(has_note(QUERY("stat"), "a dictionary of CPU 0"));
    save_and_use(NULL);
    cr_expect(has_note(QUERY("stat"), "a dictionary of CPU 0"));
}

Test(damaged_answers, a_saved_file_misses_a_core_only_if_the_store_did) {
    copy_fixture("recorded");
    json_object *rows = ROWS("stat", "--run", "demo", "--only-shards", "1");
    save_and_use("--only-shards=1");
    cr_expect(json_object_equal(ROWS("stat", "--run", "demo"), rows));
    copy_fixture("recorded");
    shell("rm store/cpu0000/*");
    json_object *gaps = gaps_of(QUERY("top"));
    save_and_use(NULL);
    cr_expect(json_object_equal(gaps_of(QUERY("top")), gaps), "%s", shown(gaps_of(QUERY("top"))));
}

Test(damaged_answers, a_segment_that_is_cut_after_its_first_block_is_listed) {
    copy_fixture("recorded");
    const char *path = first_file("cpu0000/sched-*");
    do_harm(path, HARM_TRUNCATE, offset_of(path, "RSBK", 2));
    json_object *fault = row_where(json_member(check_store(), "rows"), "file", path + strlen(store) + 1);
    cr_expect_str_eq(json_text(fault, "fault"), "cut short");
}
