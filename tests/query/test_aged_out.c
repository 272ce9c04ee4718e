/* What the budget has deleted is called so, and is not saved as if it were there. */
#include "common/saved.h"
#include "common/simulated.h"

SUITE(aged_out);

/* The runs "old" and "new", of which the first has lost that ring, as the budget takes it: on all cores at once. */
static void age_out(const char *ring) {
    simulate_locks("old", 20);
    shell(text_of("ls store/*/%s-* >oldest", ring));
    simulate_locks("new", 20);
    shell("xargs rm <oldest");
}

Test(aged_out, queries_of_two_rings_say_so) {
    age_out("sched");
    json_object *gap = json_item(gaps_of(QUERY("waits")), 0);
    cr_expect(g_str_equal(json_text(gap, "reason"), "aged out") && g_str_equal(json_text(gap, "ring"), "sched"), "%s",
              shown(gap));
    cr_expect_not_null(strstr(RINGSIDE("events")->out, "in the scheduler records of CPU 0-1: aged out"));
    cr_expect_str_eq(json_text(json_item(gaps_of(QUERY("waits", "--run", "old")), 0), "reason"), "aged out");
}

Test(aged_out, events_has_the_same_notes_with_a_limit) {
    age_out("sched");
    const char *notes = succeed(RINGSIDE("events", "--json"))->err;
    cr_assert(strstr(notes, "aged out") && strstr(notes, "not recorded"), "%s", notes);
    const char *limited = succeed(RINGSIDE("events", "--json", "--limit", "1"))->err;
    cr_expect_str_eq(strstr(limited, "note: a gap") ?: "", strstr(notes, "note: a gap"));
}

Test(aged_out, a_run_without_its_samples_is_saved_only_on_request) {
    age_out("samples");
    expect_refusal(RINGSIDE("save", "--run", "old", "-o", saved_path()), 1, "--partial");
    cr_expect_not(g_file_test(saved_path(), G_FILE_TEST_EXISTS));
    SAVE("--run", "new");
    cr_expect_not_null(strstr(SAVE("--run", "old", "--partial")->err, "aged out"));
    expect_same_when_saved(ARGS("sched", "--run", "old"), ARGS("sched"));
}

Test(aged_out, a_run_without_its_switches_is_saved_with_a_note) {
    age_out("sched");
    cr_expect_not_null(strstr(SAVE("--run", "old")->err, "switches of the run have aged out"));
}
