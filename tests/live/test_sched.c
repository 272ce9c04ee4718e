/* Switches, wake-ups and migrations, against what the threads' own getrusage says. */
#include "common/fixture.h"

LIVE_SUITE(sched);

static struct child *record_switcher(void) {
    need_two_cpus();
    return record_workload_once("switcher", "1");
}

static void expect_switches(json_object *row, const char *name, struct thread_truth truth) {
    expect_near(text_of("voluntary switches of %s", name), json_int(row, "voluntary"), truth.voluntary, 0.01, 5);
    expect_near(text_of("involuntary switches of %s", name), json_int(row, "involuntary"), truth.involuntary, 0.01, 5);
    cr_expect_eq(json_int(row, "switches"), json_int(row, "voluntary") + json_int(row, "involuntary"));
}

Test(sched, switches_agree_with_getrusage) {
    struct child *switcher = record_switcher();
    json_object *threads = ROWS("sched", "--run", "last", "--by", "thread");
    for (const char *const *name = ARGS("sleeper", "spinner-a", "spinner-b", "ping", "pong", "hopper"); *name; name++) {
        json_object *row = row_where(threads, "comm", *name);
        cr_expect_eq(json_int(row, "tid"), thread_truth(switcher, *name).tid);
        expect_switches(row, *name, thread_truth(switcher, *name));
    }
    json_object *processes = ROWS("sched", "--run", "last", "--by", "process");
    cr_assert_eq(json_length(processes), 1);
    expect_switches(json_item(processes, 0), "the process", thread_truth(switcher, "process"));
    cr_expect_eq(json_sum(ROWS("sched", "--run", "last", "--by", "cpu"), "switches"), json_sum(threads, "switches"));
}

Test(sched, time_is_split_into_running_waiting_and_blocked) {
    struct child *switcher = record_switcher();
    json_object *threads = ROWS("sched", "--run", "last", "--by", "thread");
    json_object *spinner = row_where(threads, "comm", "spinner-a"), *sleeper = row_where(threads, "comm", "sleeper");
    /* The kernel leaves interrupts and stolen time out of its figure. */
    expect_near("running time", json_int(spinner, "running_ns"), thread_truth(switcher, "spinner-a").cpu_ns, 0.25, 0);
    cr_expect_gt(json_int(spinner, "waiting_ns"),
                 json_int(row_where(threads, "comm", "spinner-b"), "running_ns") * 9 / 10);
    cr_expect_lt(json_int(spinner, "blocked_ns"), json_int(spinner, "waiting_ns"));
    cr_expect_geq(json_int(sleeper, "blocked_ns"), thread_truth(switcher, "sleeper").rounds * 900000);
}

static json_object *events_of(const struct child *switcher, const char *name, const char *type) {
    return ROWS("events", "--run", "last", "--type", type, "--tid",
                text_of("%d", (int)thread_truth(switcher, name).tid));
}

Test(sched, switches_carry_the_state_left) {
    struct child *switcher = record_switcher();
    json_object *sleeps = events_of(switcher, "sleeper", "switch"), *spins = events_of(switcher, "spinner-a", "switch");
    int64_t sleep_count = thread_truth(switcher, "sleeper").voluntary,
            preemptions = thread_truth(switcher, "spinner-a").involuntary;
    expect_near("sleeps", (int64_t)count_where(sleeps, "voluntary", "true"), sleep_count, 0.01, 5);
    expect_near("preemptions", (int64_t)count_where(spins, "voluntary", "false"), preemptions, 0.01, 5);
    cr_expect_str_neq(json_text(json_item(sleeps, json_length(sleeps) / 2), "state"), "");
    cr_expect_str_neq(json_text(row_where(sleeps, "voluntary", "true"), "state"),
                      json_text(row_where(spins, "voluntary", "false"), "state"));
    cr_expect_gt(count_where(spins, "next_comm", "sleeper") + count_where(spins, "next_comm", "spinner-b"), 0);
}

Test(sched, wakeups_name_their_waker) {
    struct child *switcher = record_switcher();
    int64_t by_ping = 0;
    FOR_EACH_ROW(row, events_of(switcher, "pong", "wakeup")) {
        by_ping += g_str_equal(json_text(row, "waker"), "task") &&
                   json_int(row, "waker_tid") == thread_truth(switcher, "ping").tid &&
                   g_str_equal(json_text(row, "waker_comm"), "ping") &&
                   g_str_equal(json_text(row, "waker_cpu"), cpu_name(1));
    }
    cr_expect_gt(by_ping, 0);
    expect_near("wake-ups by ping", by_ping, thread_truth(switcher, "pong").voluntary, 0.05, 5);
}

Test(sched, timer_wakeups_are_not_blamed_on_the_interrupted_task) {
    struct child *switcher = record_switcher();
    json_object *wakeups = events_of(switcher, "sleeper", "wakeup");
    expect_near("timer wake-ups", (int64_t)count_where(wakeups, "waker", "timer"),
                thread_truth(switcher, "sleeper").rounds, 0.02, 5);
    FOR_EACH_ROW(row, wakeups) {
        if (g_str_equal(json_text(row, "waker"), "timer"))
            cr_assert_null(json_member(row, "waker_tid"), "%s", json_object_to_json_string(row));
    }
}

static void expect_no_idle_task(json_object *answer) {
    const char *text = json_object_to_json_string_ext(answer, JSON_C_TO_STRING_PLAIN);
    cr_expect_not(g_regex_match_simple("swapper|[\"_][tp]id\":0\\b", text, 0, 0), "%.2000s", text);
}

Test(sched, idle_is_neither_victim_nor_culprit) {
    need_two_cpus();
    struct child *sleeper = record_workload_once("sleeper", "0.3");
    json_object *threads = ROWS("sched", "--run", "last", "--all-tasks");
    expect_switches(row_where(threads, "tid", text_of("%d", (int)thread_truth(sleeper, "sleeper").tid)), "sleeper",
                    thread_truth(sleeper, "sleeper"));
    int64_t preemptions = 0, from_idle = 0;
    FOR_EACH_ROW(row, ROWS("events", "--run", "last", "--all-tasks", "--type", "switch")) {
        bool was_idle = g_str_equal(json_text(row, "state"), "idle");
        from_idle += was_idle && json_int(row, "next_tid") == thread_truth(sleeper, "sleeper").tid;
        preemptions += !was_idle && !g_str_equal(json_text(row, "state"), "unseen") && !json_int(row, "voluntary");
    }
    cr_expect_eq(json_sum(ROWS("sched", "--run", "last", "--all-tasks", "--by", "cpu"), "involuntary"), preemptions);
    expect_no_idle_task(threads);
    json_object *explanation = json_item(ROWS("explain", "--run", "last"), 0);
    expect_no_idle_task(explanation);
    /* On a busy host the core may never idle. The test in a virtual machine has one that does. */
    cr_expect(from_idle < 10 || count_where(json_member(explanation, "causes"), "kind", "wake-up"));
}

Test(sched, wakeups_of_an_idle_core_go_to_the_timer_or_the_waker) {
    need_two_cpus();
    struct child *sleeper = record_workload_once("sleeper", "0.3");
    struct thread_truth truth = thread_truth(sleeper, "sleeper");
    expect_near("by the timer", (int64_t)count_where(events_of(sleeper, "sleeper", "wakeup"), "waker", "timer"),
                truth.rounds, 0.02, 5);
    json_object *rings = events_of(sleeper, "listener", "wakeup");
    cr_expect_gt(json_length(rings), 0);
    expect_near("by the sleeper", (int64_t)count_where(rings, "waker_tid", text_of("%d", (int)truth.tid)),
                (int64_t)json_length(rings), 0, 5);
    expect_no_idle_task(ROWS("events", "--run", "last", "--all-tasks", "--type", "wakeup"));
    expect_no_idle_task(ROWS("waits", "--run", "last"));
}

Test(sched, migrations_are_counted) {
    struct child *switcher = record_switcher();
    json_object *threads = ROWS("sched", "--run", "last", "--by", "thread"),
                *moves = events_of(switcher, "hopper", "migrate");
    int64_t hops = thread_truth(switcher, "hopper").rounds;
    expect_near("migrations", json_int(row_where(threads, "comm", "hopper"), "migrations"), hops, 0, 3);
    expect_near("migration events", (int64_t)json_length(moves), hops, 0, 3);
    expect_near("moves from the second CPU", (int64_t)count_where(moves, "from_cpu", cpu_name(1)), hops / 2, 0, 3);
    cr_expect_leq(json_int(row_where(threads, "comm", "sleeper"), "migrations"), 3);
}

Test(sched, forks_execs_and_exits_come_in_time_order) {
    struct child *shell = succeed(RINGSIDE("run", "--", "sh", "-c", "sleep 0.01 & echo child $!; wait"));
    json_object *events = ROWS("events", "--run", "last");
    g_autoptr(GString) life = g_string_new(NULL);
    int64_t last_ns = 0;
    FOR_EACH_ROW(row, events) {
        cr_assert_geq(json_int(row, "time_ns"), last_ns);
        last_ns = json_int(row, "time_ns");
        if (json_int(row, "tid") == printed_number(shell, "child") &&
            g_strv_contains(ARGS("fork", "exec", "exit"), json_text(row, "type")))
            g_string_append_printf(life, "%s ", json_text(row, "type"));
    }
    cr_expect_str_eq(life->str, "fork exec exit ");
}

Test(sched, every_switch_of_a_storm_is_recorded_or_counted_as_lost) {
    int64_t truth = printed_number(record_workload_once("storm", "0.5"), "switches");
    json_object *result = QUERY("sched", "--run", "last", "--by", "process");
    int64_t recorded = json_sum(json_member(result, "rows"), "switches");
    int64_t lost = json_int(json_member(result, "quality"), "lost_events");
    expect_near("switches", CLAMP(truth, recorded, recorded + lost), truth, 0, 20);
}
