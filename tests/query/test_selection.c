/* The flags that choose what a query looks at. */
#include "common/simulated.h"

SUITE(selection);

static void expect_only(json_object *rows, const char *key, const char *value) {
    cr_expect(json_length(rows) > 0 && count_where(rows, key, value) == json_length(rows),
              "not every %s is %s in %.1000s", key, value, json_object_to_json_string(rows));
}

Test(selection, cpu_and_shard) {
    simulate_switcher("switcher", 40);
    for (const char *const *command = ARGS("top", "sched", "stat"); *command; command++) {
        for (const char *const *cpu = ARGS("0", "1"); *cpu; cpu++) {
            expect_only(ROWS(*command, "--by", "cpu", "--cpu", *cpu), "cpu", *cpu);
            expect_only(ROWS(*command, "--by", "cpu", "--only-shards", *cpu), "cpu", *cpu);
        }
    }
    expect_only(ROWS("events", "--run", "last", "--cpu", "1"), "cpu", "1");
    expect_int(json_sum(ROWS("top", "--run", "last", "--cpu", "0"), "samples"), 402);
    expect_int(json_sum(ROWS("top", "--run", "last", "--cpu", "1"), "samples"), 40);
    expect_int(json_sum(ROWS("top", "--run", "last", "--only-shards", "0-1"), "samples"), 442);
    expect_int(json_sum(ROWS("top", "--run", "last", "--cpu", "all"), "samples"), 442);
}

Test(selection, shard_is_a_position_and_not_a_cpu_id) {
    struct script *script = script_new(store, "5", 1000 * NS_PER_S);
    struct script_thread *thread = script_spawn(script, path_workload("split"), 5);
    script_compute(thread, MS(10), STACK("main"));
    script_exit(thread);
    script_finish(script);
    expect_only(ROWS("top", "--by", "cpu", "--only-shards", "0"), "cpu", "5");
    expect_refusal(RINGSIDE("top", "--only-shards", "5"), 1, "shard");
    expect_refusal(RINGSIDE("top", "--cpu", "0"), 1, "5");
}

Test(selection, thread_process_and_name) {
    struct switcher ids = simulate_switcher("switcher", 40);
    for (const char *const *command = ARGS("top", "sched"); *command; command++) {
        expect_only(ROWS(*command, "--by", "thread", "--only-threads", ids.spinner_a), "tid", ids.spinner_a);
        expect_only(ROWS(*command, "--by", "thread", "--tid", ids.spinner_a), "tid", ids.spinner_a);
        expect_only(ROWS(*command, "--by", "thread", "--pid", ids.pid), "pid", ids.pid);
        json_object *spinners = ROWS(*command, "--by", "thread", "--pid", ids.pid, "--comm", "spin*-?");
        cr_expect(json_length(spinners) == 2 && json_find(spinners, "comm", "spinner-a") &&
                  json_find(spinners, "comm", "spinner-b"));
    }
    const char *two = text_of("%s,%s", ids.spinner_a, ids.ping);
    expect_only(ROWS("events", "--tid", ids.ping), "tid", ids.ping);
    cr_expect_eq(json_length(ROWS("sched", "--by", "thread", "--pid", ids.pid)), 5);
    cr_expect_eq(json_length(ROWS("sched", "--by", "thread", "--tid", two)), 2);
    expect_only(ROWS("sched", "--by", "thread", "--tid", two, "--comm", "ping"), "tid", ids.ping);
}

Test(selection, since_and_until) {
    struct script *script = begin_script();
    int64_t start_ns = script_pause(script, MS(10));
    run_split(script, 2);
    run_mangled(script, 300);
    end_script(script);
    const char *iso = "2023-11-14T22:30:00.110Z";
    for (const char *const *time = ARGS(iso, script_time(start_ns + MS(100))); *time; time++) {
        json_object *before = ROWS("top", "--by", "process", "--until", *time),
                    *after = ROWS("top", "--by", "process", "--since", *time);
        expect_only(before, "comm", "split");
        expect_int(json_sum(before, "samples"), 100);
        expect_int(json_int(row_where(after, "comm", "split"), "samples"), 100);
        expect_int(json_int(row_where(after, "comm", "mangled"), "samples"), 300);
    }
    g_autoptr(GDateTime) asked = g_date_time_new_from_iso8601(iso, NULL);
    g_autoptr(GDateTime) start =
        g_date_time_new_from_iso8601(json_text(json_member(QUERY("top", "--since", iso), "window"), "start"), NULL);
    cr_expect(start && g_date_time_equal(start, asked));
}

Test(selection, run_by_name_id_or_last) {
    simulate_split("twice", 1);
    simulate_named("twice", "second");
    simulate_false_sharing("third", 10);
    cr_assert_eq(json_length(ROWS("runs")), 3);
    expect_only(ROWS("top", "--run", "1"), "module", "split");
    expect_only(ROWS("top", "--run", "twice"), "module", "named");
    expect_only(ROWS("top", "--run", "last"), "module", "p_atomic");
}

Test(selection, run_means_its_own_tasks_unless_all_are_asked_for_and_a_cgroup_those_below_it) {
    struct one_run recording = begin_one_run("split");
    run_neighbour(recording.script, 50);
    run_split(recording.script, 1);
    end_one_run(recording);
    expect_only(ROWS("top", "--run", "last"), "module", "split");
    expect_int(json_sum(ROWS("top", "--run", "last", "--all-tasks"), "samples"), 150);
    expect_only(ROWS("top", "--cgroup", "/system.slice"), "module", "mangled");
    expect_only(ROWS("top", "--cgroup", "/user.slice/bench.scope"), "module", "split");
}

Test(selection, limit_keeps_the_top_rows) {
    simulate_split("split", 2);
    json_object *rows = ROWS("top", "--run", "last", "--limit", "1");
    cr_expect_eq(json_length(rows), 1);
    expect_only(rows, "function", "burn_seventy");
    cr_expect_eq(json_length(ROWS("events", "--run", "last", "--limit", "3")), 3);
    const char *text = succeed(RINGSIDE("top", "--run", "last", "--limit", "1"))->out;
    cr_expect(strstr(text, "burn_seventy") && !strstr(text, "burn_thirty"), "%s", text);
    cr_expect(g_regex_match_simple("[0-9]+ (more|rows)", text, 0, 0), "the rows left out go unmentioned: %s", text);
}
