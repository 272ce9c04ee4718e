/* Queries answer from rollups as they did from the raw data. */
#include "common/saved.h"
#include "common/service.h"
#include "simulator/simulator.h"

SUITE(rollups);

static int64_t simulate_service(int seconds) {
    struct service service = begin_service();
    int64_t start_ns = service.now_ns;
    serve_seconds(&service, seconds);
    end_service(service);
    return start_ns;
}

static void expect_rows_near(json_object *rows, json_object *truth, const char *key, const char *const *values) {
    cr_assert_gt(json_length(truth), 0);
    FOR_EACH_ROW(row, truth)
    for (const char *const *value = values; *value; value++)
        expect_near(text_of("%s of %s", *value, json_text(row, key)),
                    json_int(row_where(rows, key, json_text(row, key)), *value), json_int(row, *value), 0.001, 1);
}

Test(rollups, totals_are_those_of_the_raw_data) {
    simulate_service(2 * 3600 + 150);
    json_object *top = ROWS("top"), *processes = ROWS("sched", "--by", "process"), *cpus = ROWS("sched", "--by", "cpu"),
                *stat = ROWS("stat"), *waits = ROWS("waits");
    succeed(RINGSIDE("compact"));
    delete_rings();
    json_object *answer = QUERY("top");
    expect_int(json_int(json_member(answer, "quality"), "resolution_ns"), NS_PER_DAY);
    expect_int((int64_t)json_length(gaps_of(answer)), 0);
    expect_rows_near(json_member(answer, "rows"), top, "function", ARGS("samples", "self_ns", "total_ns"));
    expect_rows_near(ROWS("sched", "--by", "process"), processes, "pid", ARGS("voluntary", "running_ns", "blocked_ns"));
    expect_rows_near(ROWS("sched", "--by", "cpu"), cpus, "cpu", ARGS("voluntary", "running_ns", "idle_ns"));
    expect_rows_near(ROWS("stat"), stat, "event", ARGS("value"));
    cr_expect_null(strstr(RINGSIDE("stat")->out, "estimated"));
    expect_near("waits", json_sum(ROWS("waits"), "blocked_ns"), json_sum(waits, "blocked_ns"), 0.001, 0);
    cr_expect_not_null(strstr(succeed(RINGSIDE("export", "--format", "folded"))->out, "main;decode "));
    cr_expect_not_null(strstr(RINGSIDE("events")->out, "only in rollups"));
    succeed(RINGSIDE("check"));
}

Test(rollups, a_window_is_widened_to_the_finest_rollups_that_are_left) {
    int64_t start_ns = simulate_service(3700);
    const char *since = script_time(start_ns + 10 * NS_PER_MINUTE), *until = script_time(start_ns + 12 * NS_PER_MINUTE);
    int64_t samples = json_sum(ROWS("top", "--since", since, "--until", until), "samples");
    succeed(RINGSIDE("compact"));
    cr_expect_null(
        json_member(json_member(QUERY("top", "--since", since, "--until", until), "quality"), "resolution_ns"));
    delete_rings();
    json_object *answer = QUERY("top", "--since", script_time(start_ns + 610 * NS_PER_S), "--until",
                                script_time(start_ns + 700 * NS_PER_S));
    expect_int(json_sum(json_member(answer, "rows"), "samples"), samples);
    expect_int(json_int(json_member(answer, "quality"), "resolution_ns"), NS_PER_MINUTE);
    cr_expect_not_null(strstr(shown(answer), "widened"));
    shell("rm store/rollups/minutes-*");
    answer = QUERY("top", "--since", since, "--until", until);
    expect_int(json_int(json_member(answer, "quality"), "resolution_ns"), NS_PER_HOUR);
    expect_near("samples", json_sum(json_member(answer, "rows"), "samples"), INT64_C(3600) * 60, 0.01, 0);
}

Test(rollups, newer_raw_data_is_added_once) {
    simulate_service(100);
    succeed(RINGSIDE("compact"));
    int64_t older = json_sum(ROWS("top"), "samples");
    delete_rings();
    simulate_split("new", 2);
    expect_int(json_sum(ROWS("top"), "samples"), older + 200);
    succeed(RINGSIDE("compact"));
    expect_int(json_sum(ROWS("top"), "samples"), older + 200);
    delete_rings();
    expect_int(json_sum(ROWS("top"), "samples"), older + 200);
}

Test(rollups, a_thread_that_sleeps_through_minutes_stays_blocked) {
    struct service service = begin_service();
    struct script_thread *sleeper = script_spawn(service.script, path_workload("split"), 1);
    script_compute(sleeper, MS(10), STACK("main"));
    script_sleep(sleeper, 1500 * NS_PER_S);
    script_compute(sleeper, MS(10), STACK("main"));
    script_exit(sleeper);
    serve_seconds(&service, 1600);
    end_service(service);
    succeed(RINGSIDE("compact"));
    delete_rings();
    expect_near("sched", json_int(row_where(ROWS("sched", "--by", "process"), "comm", "split"), "blocked_ns"),
                1500 * NS_PER_S, 0.001, 0);
    expect_near("waits", json_sum(ROWS("waits", "--comm", "split"), "blocked_ns"), 1500 * NS_PER_S, 0.001, 0);
}

Test(rollups, contention_and_lock_waits_are_kept) {
    simulate_false_sharing("sharing", 400);
    simulate_locks("locks", 40);
    json_object *line = json_item(ROWS("contention"), 0), *wait = row_where(ROWS("waits"), "function", "take");
    succeed(RINGSIDE("compact"));
    delete_rings();
    json_object *kept_line = json_item(ROWS("contention"), 0),
                *kept_wait = row_where(ROWS("waits"), "function", "take");
    for (const char *const *key = ARGS("kind", "address", "advice"); *key; key++)
        cr_expect_str_eq(json_text(kept_line, *key), json_text(line, *key));
    cr_expect_str_eq(json_text(kept_line, "kind"), "false");
    cr_expect_str_eq(json_text(kept_wait, "object"), json_text(wait, "object"));
    expect_near("wait", json_int(kept_wait, "blocked_ns"), json_int(wait, "blocked_ns"), 0.001, 0);
}

/* Returns the exit status as a line. */
static const char *compact_until_change(const char *list) {
    return shell(text_of("before=$(%s store/rollups); %s compact --store store & "
                         "while [ -e /proc/$!/cwd ] && [ \"$(%s store/rollups)\" = \"$before\" ]; do :; done; "
                         "kill -KILL $! 2>/dev/null || :; wait $! && echo 0 || echo $?",
                         list, path_ringside(), list))
        ->out;
}

/* Each compaction is killed as soon as it has finished a file, or every other time begun one, until one has nothing
 * left to do. */
Test(rollups, kills_lose_and_double_nothing) {
    simulate_service(3600 + 100);
    int64_t samples = json_sum(ROWS("top"), "samples");
    unsigned kills = 0;
    shell("mkdir store/rollups");
    for (; !g_str_equal(compact_until_change(kills % 2 ? "ls" : "ls -I '*.*'"), "0\n"); kills++) {
        expect_int(json_sum(ROWS("top"), "samples"), samples);
        cr_assert_lt(kills, 200);
    }
    cr_expect_gt(kills, 0);
    delete_rings();
    expect_int(json_sum(ROWS("top"), "samples"), samples);
    shell("rm store/rollups/hours-*");
    expect_int(json_sum(ROWS("top"), "samples"), samples);
}

Test(rollups, files_that_were_packed_and_not_deleted_count_once) {
    struct service service = begin_service();
    serve_seconds(&service, 1300);
    end_service(service);
    int64_t samples = json_sum(ROWS("top"), "samples");
    succeed(RINGSIDE("compact"));
    delete_rings();
    shell("rm store/rollups/[hd]* store/rollups/months*; cd store/rollups; set -- $(ls | tail -n 1 | tr - ' '); "
          "cp $1-$2-$3 $1-$2-$(($2 + 600000000000))");
    expect_int(json_sum(ROWS("top"), "samples"), samples);
}

static void compute_with_clock_behind(int64_t behind_ns, int seconds, const char *function) {
    struct script *script = begin_script();
    script_set_period(script, MS(10));
    script_set_clock_back(script, behind_ns);
    struct script_thread *thread = script_spawn(script, path_workload("quarters"), 0);
    script_compute(thread, seconds * NS_PER_S, STACK("main", function));
    script_exit(thread);
    end_script(script);
}

static int64_t self_seconds(json_object *rows, const char *function) {
    return (json_int(row_where(rows, "function", function), "self_ns") + NS_PER_S / 2) / NS_PER_S;
}

static void expect_both_eras(int64_t before_s, int64_t after_s) {
    json_object *answer = QUERY("top", "--until", "2100-01-01T00:00:00Z"), *rows = json_member(answer, "rows");
    expect_int(self_seconds(rows, "decode"), before_s);
    expect_int(self_seconds(rows, "validate"), after_s);
    expect_near("the window", json_int(json_member(answer, "window"), "duration_ns"), (before_s + after_s) * NS_PER_S,
                0, 3 * NS_PER_S);
    cr_expect_not_null(strstr(shown(answer), "set back"));
}

Test(rollups, time_that_repeats_after_the_clock_is_set_back_is_summed_once) {
    compute_with_clock_behind(0, 900, "decode");
    succeed(RINGSIDE("compact"));
    compute_with_clock_behind(0, 100, "decode");
    compute_with_clock_behind(800 * NS_PER_S, 300, "validate");
    expect_both_eras(1000, 300);
    succeed(RINGSIDE("compact"));
    succeed(RINGSIDE("compact"));
    expect_both_eras(1000, 300);

    /* Only the newest raw data is left, and it is in no rollup. */
    shell("ls store/cpu*/* >older");
    compute_with_clock_behind(800 * NS_PER_S, 700, "validate");
    shell("xargs rm <older");
    expect_both_eras(1000, 1000);
    succeed(RINGSIDE("compact"));
    delete_rings();
    expect_both_eras(1000, 1000);
    json_object *recent = ROWS("top", "--since", script_time(SIMULATION_START_NS + 500 * NS_PER_S));
    cr_expect_null(strstr(shown(recent), "decode"));
    expect_near("since then", self_seconds(recent, "validate"), 703, 0, 60);
    succeed(RINGSIDE("check"));
}
