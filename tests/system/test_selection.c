/* The flags that choose what a query looks at. */
#include "fixture.h"

SYSTEM_SUITE(selection);

static void expect_only(json_object *rows, const char *key, const char *value) {
    cr_expect(json_length(rows) > 0 && count_where(rows, key, value) == json_length(rows),
              "not every %s is %s in %.1000s", key, value, json_object_to_json_string(rows));
}

Test(selection, cpu_and_shard) {
    need_two_cpus();
    struct child *daemon = start_daemon(ARGS("--cpu", text_of("%s,%s", cpu_name(0), cpu_name(1))));
    record("p_atomic", "0.4");
    stop_daemon(daemon);
    for (const char *const *command = ARGS("top", "sched", "stat"); *command; command++) {
        for (int slot = 0; slot < 2; slot++) {
            expect_only(ROWS(*command, "--by", "cpu", "--cpu", cpu_name(slot)), "cpu", cpu_name(slot));
            expect_only(ROWS(*command, "--by", "cpu", "--only-shards", text_of("%d", slot)), "cpu", cpu_name(slot));
        }
    }
    expect_only(ROWS("events", "--run", "last", "--cpu", cpu_name(1)), "cpu", cpu_name(1));
    int64_t first = json_sum(ROWS("top", "--run", "last", "--cpu", cpu_name(0)), "samples");
    int64_t second = json_sum(ROWS("top", "--run", "last", "--cpu", cpu_name(1)), "samples");
    cr_expect_eq(json_sum(ROWS("top", "--run", "last", "--only-shards", "0-1"), "samples"), first + second);
}

Test(selection, shard_is_a_position_and_not_a_cpu_id) {
    need_two_cpus();
    struct child *daemon = start_daemon(ARGS("--cpu", cpu_name(1)));
    record("p_atomic", "0.3");
    stop_daemon(daemon);
    expect_only(ROWS("top", "--by", "cpu"), "cpu", cpu_name(1));
    expect_only(ROWS("top", "--by", "cpu", "--only-shards", "0"), "cpu", cpu_name(1));
    expect_refusal(RINGSIDE("top", "--only-shards", "1"), 1, "shard");
    expect_refusal(RINGSIDE("top", "--cpu", cpu_name(0)), 1, cpu_name(1));
}

Test(selection, thread_process_and_name) {
    need_two_cpus();
    struct child *switcher = record("switcher", "0.4");
    const char *spinner = text_of("%d", (int)thread_truth(switcher, "spinner-a").tid);
    const char *pong = text_of("%d", (int)thread_truth(switcher, "pong").tid);
    const char *pid = text_of("%d", (int)thread_truth(switcher, "process").tid);
    for (const char *const *command = ARGS("top", "sched"); *command; command++) {
        expect_only(ROWS(*command, "--by", "thread", "--only-threads", spinner), "tid", spinner);
        expect_only(ROWS(*command, "--by", "thread", "--tid", spinner), "tid", spinner);
        expect_only(ROWS(*command, "--by", "thread", "--pid", pid), "pid", pid);
        json_object *spinners = ROWS(*command, "--by", "thread", "--pid", pid, "--comm", "spin*-?");
        cr_expect(json_length(spinners) == 2 && json_find(spinners, "comm", "spinner-a") &&
                  json_find(spinners, "comm", "spinner-b"));
    }
    expect_only(ROWS("events", "--tid", pong), "tid", pong);
    cr_expect_eq(json_length(ROWS("sched", "--by", "thread", "--pid", pid)), 7);
    cr_expect_eq(json_length(ROWS("sched", "--by", "thread", "--tid", text_of("%s,%s", spinner, pong))), 2);
    expect_only(ROWS("sched", "--by", "thread", "--tid", text_of("%s,%s", spinner, pong), "--comm", "pong"), "tid",
                pong);
}

/* The longest of the test's own paths, as the one that selects the least. */
static const char *own_cgroup(void) {
    g_auto(GStrv) lines = g_strsplit(read_file("/proc/self/cgroup"), "\n", -1);
    const char *longest = "/";
    for (char **line = lines; *line; line++) {
        const char *path = strstr(*line, ":/");
        if (path && strlen(path + 1) > strlen(longest))
            longest = text_of("%s", path + 1);
    }
    return longest;
}

Test(selection, cgroup) {
    record("split", "0.2");
    int64_t samples = json_sum(ROWS("top", "--run", "last"), "samples");
    cr_assert_gt(samples, 0);
    cr_expect_eq(json_sum(ROWS("top", "--run", "last", "--cgroup", own_cgroup()), "samples"), samples);
    struct child *elsewhere = RINGSIDE("top", "--run", "last", "--cgroup", path_join(own_cgroup(), "no-such-group"));
    cr_expect_leq(elsewhere->status, 1);
    cr_expect_null(strstr(elsewhere->out, "burn_seventy"));
}

static void expect_modules(json_object *rows, const char *present, const char *absent) {
    cr_expect_not_null(json_find(rows, "module", present), "%s is missing", present);
    cr_expect_null(json_find(rows, "module", absent), "%s is not left out", absent);
}

Test(selection, since_and_until) {
    struct child *daemon = start_daemon(ARGS("--freq", "999")), *early = run_workload("split", "0.2");
    g_usleep(20000);
    g_autoptr(GDateTime) between = g_date_time_new_now_utc();
    g_usleep(20000);
    struct child *late = run_workload("mangled", "0.3");
    stop_daemon(daemon);
    const char *early_pid = text_of("%d", early->pid), *late_pid = text_of("%d", late->pid);
    g_autofree char *iso = g_date_time_format_iso8601(between), *epoch = g_date_time_format(between, "@%s.%f");
    for (const char *const *time = ARGS(iso, epoch); *time; time++) {
        json_object *before = ROWS("top", "--by", "process", "--until", *time),
                    *after = ROWS("top", "--by", "process", "--since", *time);
        cr_expect(json_find(before, "pid", early_pid) && !json_find(before, "pid", late_pid), "until %s", *time);
        cr_expect(json_find(after, "pid", late_pid) && !json_find(after, "pid", early_pid), "since %s", *time);
    }
    g_autoptr(GDateTime) start =
        g_date_time_new_from_iso8601(json_text(json_member(QUERY("top", "--since", iso), "window"), "start"), NULL);
    cr_assert_not_null(start);
    expect_near("the window's start, in microseconds", g_date_time_difference(start, between), 0, 0, 1000);
    for (const char *const *time = ARGS("-300s", "5m ago"); *time; time++)
        cr_expect_not_null(json_find(ROWS("top", "--by", "process", "--since", *time), "pid", early_pid));
}

Test(selection, run_by_name_id_or_last) {
    start_daemon(NULL);
    succeed(RINGSIDE("run", "--name", "twice", "--", path_workload("split"), "0.1"));
    succeed(RINGSIDE("run", "--name", "twice", "--", path_workload("mangled"), "0.2"));
    record("named", "0.2");
    json_object *runs = ROWS("runs");
    cr_assert_eq(json_length(runs), 3);
    int64_t oldest = INT64_MAX;
    FOR_EACH_ROW(row, runs) {
        oldest = MIN(oldest, json_int(row, "id"));
    }
    expect_modules(ROWS("top", "--run", text_of("%d", (int)oldest)), "split", "mangled");
    expect_modules(ROWS("top", "--run", "twice"), "mangled", "split");
    expect_modules(ROWS("top", "--run", "last"), "named", "mangled");
}

Test(selection, run_means_its_own_tasks_unless_all_are_asked_for) {
    need_recording();
    struct child *bystander = own(child_start(ARGS(path_workload("mangled"), "100"), NULL));
    record("split", "0.3");
    const char *pid = text_of("%d", bystander->pid);
    expect_modules(ROWS("top", "--run", "last"), "split", "mangled");
    cr_expect_not_null(json_find(ROWS("top", "--run", "last", "--by", "process", "--all-tasks"), "pid", pid));
}

Test(selection, limit_keeps_the_top_rows) {
    record("split", "0.2");
    json_object *rows = ROWS("top", "--run", "last", "--limit", "1");
    cr_expect_eq(json_length(rows), 1);
    expect_only(rows, "function", "burn_seventy");
    cr_expect_eq(json_length(ROWS("events", "--run", "last", "--limit", "3")), 3);
    const char *text = succeed(RINGSIDE("top", "--run", "last", "--limit", "1"))->out;
    cr_expect(strstr(text, "burn_seventy") && !strstr(text, "burn_thirty"), "%s", text);
    cr_expect(g_regex_match_simple("[0-9]+ (more|rows)", text, 0, 0), "the rows left out go unmentioned: %s", text);
}
