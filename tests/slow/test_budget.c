/* The byte budget under storms of switches, forks and binaries, and what queries see while the rings wrap. */
#include <inttypes.h>

#include "base/units.h"
#include "common/stress.h"

LIVE_SUITE(budget);

enum {
    WRAPS = 10,
    FUNCTIONS = 200000
};

/* Returns once all that a ring holds now has been deleted. `meanwhile` may be NULL. */
static void await_wrap(struct child *daemon, uint64_t budget, const char *ring, void (*meanwhile)(void *context),
                       void *context) {
    for (gint64 since_us = g_get_monotonic_time(); !newest_generation(ring);)
        cr_assert(keep_waiting(since_us));
    for (int64_t newest = newest_generation(ring); oldest_generation(ring) <= newest;) {
        watch_budget(daemon, budget, 50);
        if (meanwhile)
            meanwhile(context);
    }
}

/* The hottest row of a new run has `value` in `column`. */
static void expect_recording_to_go_on(const struct child *daemon, const char *column, const char *value) {
    cr_expect_lt(peak_memory_mib(daemon), MEMORY_MAX_MIB);
    succeed(RINGSIDE("run", "--name", "split", "--", "taskset", "-c", cpu_name(0), path_workload("split"), "0.3"));
    cr_expect_str_eq(json_text(json_item(ROWS("top", "--run", "split"), 0), column), value);
    assert_undamaged("afterwards");
}

Test(budget, holds_through_two_thousand_binaries, .timeout = 300) {
    struct child *daemon = start_daemon(ARGS("--max-size", "6M", "--freq", "999"));
    for (struct child *churn = start_churn("2000", "0.003"); child_is_running(churn); g_usleep(100000))
        assert_budget(daemon, 6 * MIB);
    expect_recording_to_go_on(daemon, "function", "burn_seventy");
}

Test(budget, holds_through_a_fork_storm) {
    struct child *daemon = start_daemon(ARGS("--max-size", "2M", "--cpu", cpu_name(0)));
    const char *script = "while :; do (:); (:); (:); /bin/true; done";
    struct child *forker = own(child_start(ARGS("taskset", "-c", cpu_name(0), "sh", "-c", script), NULL));
    await_wrap(daemon, 2 * MIB, "sched", NULL, NULL);
    child_stop(forker, SIGKILL);
    cr_expect_gt(count_where(ROWS("sched", "--by", "process", "--limit", "0"), "comm", "true"), 100);
    /* The kernel's names may fill so small a store's share for them. */
    expect_recording_to_go_on(daemon, "module", "split");
}

Test(budget, holds_for_a_binary_of_two_hundred_thousand_functions) {
    need_program("gcc");
    shell(text_of("awk 'BEGIN { for (i = 0; i < %d; i++) printf \".type filler_%%d, %%%%function\\nfiller_%%d: "
                  ".cfi_startproc\\nret\\n.cfi_endproc\\n.size filler_%%d, .-filler_%%d\\n\", i, i, i, i }' >fillers.s",
                  FUNCTIONS));
    compile("gcc -Wa,--noexecstack fillers.s", "hot.c", "huge");
    cr_assert_eq(printed_number(shell("echo count $(nm huge | grep -c filler_)"), "count"), FUNCTIONS);
    struct child *daemon = start_daemon(ARGS("--max-size", "6M"));
    struct child *run = own(ringside_start(store, ARGS("run", "--", path_join(scratch, "huge"), "0.5")));
    while (child_is_running(run))
        watch_budget(daemon, 6 * MIB, 50);
    succeed(run);
    expect_stacks(samples_of_run(), ";outer;", ";outer;main;", 1);
    row_where(ROWS("top", "--run", "last"), "function", "hot_spot");
    expect_recording_to_go_on(daemon, "function", "burn_seventy");
}

Test(budget, after_ten_wraps_the_oldest_sample_of_a_long_process_has_its_names) {
    compile("gcc", "wanderer.c", "wanderer");
    struct child *daemon = start_daemon(ARGS("--max-size", "1M", "--freq", "4999", "--cpu", cpu_name(0)));
    struct child *wanderer = own(child_start(ARGS("taskset", "-c", cpu_name(0), path_join(scratch, "wanderer")), NULL));
    cr_assert(child_await_message(wanderer, "started"));
    shell("rm wanderer");
    for (int wrap = 0; wrap < WRAPS; wrap++)
        await_wrap(daemon, MIB, "samples", NULL, NULL);

    /* Room for another program's names may just have taken most of so small a ring. */
    json_object *samples = NULL;
    for (gint64 since_us = g_get_monotonic_time(); json_length(samples) < 100;) {
        cr_assert(keep_waiting(since_us));
        samples = ROWS("events", "--type", "sample", "--pid", text_of("%d", wanderer->pid));
    }
    size_t in_main = 0;
    FOR_EACH_ROW(sample, samples) {
        cr_assert_str_eq(json_text(sample, "comm"), "wanderer");
        cr_assert_null(strstr(stack_of(sample), "wanderer+0x"), "%s", shown(sample));
        in_main += strstr(stack_of(sample), ";main;") != NULL;
    }
    cr_expect_gt(in_main, json_length(samples) / 2);
    const char *oldest = stack_of(json_item(samples, 0));
    cr_expect(strstr(oldest, ";turn_") || strstr(oldest, ";main;"), "%s", oldest);
}

static void expect_only_aged_out(json_object *gaps, json_object *gaps_before) {
    cr_assert_leq(json_length(gaps) - count_where(gaps, "reason", "aged out"), json_length(gaps_before), "%s",
                  shown(gaps));
}

/* An answer is the whole one, or says that a part has aged out. */
static void compare_with_whole(void *whole) {
    json_object *result = QUERY("sched", "--run", "storm"), *gaps = gaps_of(result);
    int64_t left = json_sum(json_member(result, "rows"), "switches"),
            all = json_sum(json_member(whole, "rows"), "switches");
    expect_only_aged_out(gaps, gaps_of(whole));
    cr_assert(left == all || (left < all && json_find(gaps, "reason", "aged out")), "%" PRId64 " of %" PRId64 ": %s",
              left, all, shown(result));
    /* The two threads take turns. */
    json_object *rows = json_member(result, "rows");
    if (json_length(rows) == 2)
        expect_near("turns", json_int(json_item(rows, 0), "switches"), json_int(json_item(rows, 1), "switches"), 0.1,
                    1000);
}

Test(budget, queries_stay_right_while_the_ring_wraps_under_them) {
    struct child *daemon = start_daemon(ARGS("--max-size", "4M", "--cpu", cpu_name(0)));
    struct child *storm = record("storm", "0.5");
    json_object *whole = QUERY("sched", "--run", "storm");
    if (!json_length(gaps_of(whole)))
        expect_near("switches", json_sum(json_member(whole, "rows"), "switches"), printed_number(storm, "switches"), 0,
                    100);
    start_storm();
    await_wrap(daemon, 4 * MIB, "sched", compare_with_whole, whole);
    json_object *thinned = QUERY("sched", "--run", "storm");
    expect_int(json_sum(json_member(thinned, "rows"), "switches"), json_sum(json_member(whole, "rows"), "switches"));
    cr_expect_not_null(strstr(shown(thinned), "thinned to a summary"));
}

Test(budget, a_query_that_the_ring_overtakes_says_what_aged_out) {
    struct child *daemon = start_daemon(ARGS("--max-size", "2M", "--cpu", cpu_name(0)));
    start_storm();
    await_wrap(daemon, 2 * MIB, "sched", NULL, NULL);
    /* It reads no further than the pipe takes its output. */
    const char *script = "\"$0\" events --store \"$1\" --type switch | { read -r line; echo begun >&2; "
                         "until [ -e \"$2\" ]; do sleep 0.05; done; grep gap >&2; }";
    struct child *reader =
        own(child_start(ARGS("sh", "-c", script, path_ringside(), store, path_join(scratch, "go")), NULL));
    cr_assert(child_await_message(reader, "begun"));
    await_wrap(daemon, 2 * MIB, "sched", NULL, NULL);
    write_file("go", "");
    child_wait(reader);
    cr_expect(strstr(reader->err, "aged out") && !strstr(reader->err, "not recorded"), "%s", reader->err);
}

Test(budget, no_switch_of_a_storm_is_missed) {
    struct child *storm = record("storm", "2");
    json_object *result = QUERY("sched", "--run", "last", "--by", "process");
    cr_expect_eq(json_int(json_member(result, "quality"), "lost_events"), 0);
    expect_near("switches", json_sum(json_member(result, "rows"), "switches"), printed_number(storm, "switches"), 0,
                20);
}
