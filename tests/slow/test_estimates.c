/* Estimates from real samples and real timings, which take many of them to come near the truth. */
#include "common/programs.h"
#include <sched.h>
#include <unistd.h>

LIVE_SUITE(estimates);

/* Perf's functions, most samples first, as rows with "function" and "share". The caller puts the list. */
static json_object *read_perf_report(const char *data, const char *pid) {
    struct child *report = succeed(own(child_run(ARGS("perf", "report", "-i", data, "--stdio", "--sort", "pid,symbol",
                                                      "--pid", pid, "--percentage", "relative"))));
    json_object *rows = json_object_new_array();
    g_auto(GStrv) lines = g_strsplit(report->out, "\n", -1);
    for (char **line = lines; *line; line++) {
        char *name = strstr(*line, "] ");
        if (**line == '#' || !name || g_str_has_prefix(name, "] 0x"))
            continue;
        name += strlen("] ");
        name[strcspn(name, " ")] = '\0';
        json_object *row = json_object_new_object();
        json_object_object_add(row, "function", json_object_new_string(name));
        json_object_object_add(row, "share", json_object_new_double(g_ascii_strtod(*line, NULL) / 100));
        json_object_array_add(rows, row);
    }
    return rows;
}

/* Two samplers never agree on the order of near ties, so each one's leaders must have the same shares in the other. A
 * function of several names, such as the C library's "write", may go by a different one in each. */
static json_object *find_function(json_object *rows, const char *name) {
    json_object *exact = json_find(rows, "function", name);
    if (exact)
        return exact;
    FOR_EACH_ROW(row, rows) {
        const char *other = json_text(row, "function");
        if (g_str_has_suffix(name, text_of("_%s", other)) || g_str_has_suffix(other, text_of("_%s", name)))
            return row;
    }
    return NULL;
}

Test(estimates, redis_has_the_same_top_functions_as_in_perf) {
    need_program("perf");
    need_program("redis-server");
    need_program("redis-benchmark");
    start_daemon(NULL);
    const char *port = NULL, *data = path_join(scratch, "perf.data");
    const char *pid = text_of("%d", own(redis_start(&port))->pid);
    const char *event = json_text(json_member(QUERY("top"), "quality"), "sample_event");
    /* One load, seen by both at once, at rates that cannot lock onto each other. Both sample by core: an event
     * on a task is off during a part of each switch. */
    succeed(RINGSIDE("run", "--freq", "2999", "--", "perf", "record", "-q", "-N", "-e", *event ? event : "cpu-clock",
                     "-F", "2333", "-a", "-o", data, "--", "redis-benchmark", "-h", "127.0.0.1", "-p", port, "-q", "-n",
                     "100000", "-t", "set,get"));
    json_object *ours = ROWS("top", "--run", "last", "--all-tasks", "--pid", pid),
                *theirs = read_perf_report(data, pid);
    double total_ns = (double)json_sum(ours, "self_ns");
    cr_assert_geq(json_length(theirs), 5);
    for (size_t rank = 0; rank < 5; rank++) {
        const char *leaders[] = {json_text(json_item(ours, rank), "function"),
                                 json_text(json_item(theirs, rank), "function")};
        for (size_t i = 0; i < G_N_ELEMENTS(leaders); i++) {
            if (strstr(leaders[i], "+0x"))
                continue;
            double our_share = json_double(find_function(ours, leaders[i]), "self_ns") / total_ns;
            double their_share = json_double(find_function(theirs, leaders[i]), "share");
            cr_expect(our_share > 0 && their_share > 0 && ABS(our_share - their_share) < 0.02 + 0.15 * their_share,
                      "%s has %.3f, and %.3f in perf", leaders[i], our_share, their_share);
        }
    }
    json_object_put(theirs);
}

Test(estimates, five_hundred_short_processes_are_named_with_whole_stacks) {
    compile("gcc", "hot.c", "hot");
    record_shell(NULL, "seq 500 | sed s/.*/0.01/ | xargs -P 2 -n 1 ./hot; rm hot");
    json_object *samples = ROWS("events", "--run", "last", "--comm", "hot", "--type", "sample");
    expect_stacks(samples, ";hot_spot;", ";hot_spot;outer;main;", 3500);
    cr_expect_geq(count_where(samples, "function", "hot_spot"), count_where(samples, "module", "hot") * 99 / 100);
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH_ROW(sample, samples) {
        if (g_str_equal(json_text(sample, "function"), "hot_spot"))
            g_hash_table_add(named, (char *)json_text(sample, "pid"));
    }
    /* A virtual machine may be paused for the whole of a process's life. */
    cr_expect_geq(g_hash_table_size(named), 495);
}

Test(estimates, work_with_the_samplers_period_gets_its_true_share) {
    use_fake_pmu("ENOENT"); /* only a clock can keep in step */
    struct child *run = succeed(RINGSIDE("run", "--freq", "1000", "--", path_workload("periodic"), "2"));
    json_object *rows = ROWS("top", "--run", "last");
    double early = json_double(row_where(rows, "function", "early"), "self_ns");
    double steps = (double)printed_number(run, "early");
    cr_expect_float_eq(early / (early + json_double(row_where(rows, "function", "late"), "self_ns")),
                       steps / (steps + (double)printed_number(run, "late")), 0.06);
}

Test(estimates, first_wait_after_a_pause_counts_no_more_than_the_others) {
    compile("cc -g -I\"$SOURCES\"/../../include", "blocker.c", "blocker");
    record_shell(NULL, "./blocker");
    json_object *rows = ROWS("waits", "--run", "last"), *often = row_where(rows, "function", "do_wait_often");
    expect_near("the common waits", json_int(often, "count"), 1800, 0.15, 0);
    cr_expect_str_eq(json_text(often, "idle"), "false");
}

Test(estimates, forked_jvm_is_named_and_its_warm_up_left_out) {
    need_program("javac");
    shell("javac -d . \"$SOURCES/Forker.java\"");
    struct child *run = record_jit(ARGS("--jit", "--delay", "2.3s"), "java -cp . Forker $(date +%s%3N)");
    unlink(text_of("/tmp/perf-%d.map", (int)printed_number(run, "fork ")));
    json_object *rows = ROWS("top", "--run", "last");
    cr_expect_not_null(strstr(json_text(json_item(rows, 0), "function"), "Forker.crunch"), "%s", shown(rows));
    cr_expect_null(strstr(json_object_to_json_string(rows), "warmUp"));
}

Test(estimates, the_function_that_grew_is_first_and_fails_the_gate) {
    struct child *gate = RINGSIDE("compare", "--json", "--repeat", "20", "--fail-above", "2%", "--",
                                  path_workload("quarters"), "0.2", ":::", path_workload("quarters_far_slower"), "0.2");
    cr_expect_eq(gate->status, 3, "%s%s", gate->out, gate->err);
    json_object *result = parsed(gate->out), *first = json_item(json_member(result, "rows"), 0);
    cr_expect_float_eq(json_double(result, "change"), 0.6, 0.3, "%s", gate->out);
    cr_expect_str_eq(json_text(first, "function"), "validate");
    cr_expect(json_int(first, "significant"));
}

/* The daemon is in the test's session and cgroup, and so competes with each of the threads. */
Test(estimates, a_thousand_runnable_threads_cost_no_samples) {
    struct child *daemon = start_daemon(NULL);
    struct child *run = record("crowd", "8");
    json_object *result = QUERY("top", "--run", "last");
    cr_expect_eq(json_length(gaps_of(result)), 0, "%s", shown(json_member(result, "quality")));
    expect_near("sampled time", json_sum(json_member(result, "rows"), "self_ns"), printed_number(run, "cpu_ns"), 0.05,
                0);
    cr_expect_str_eq(json_text(json_item(json_member(result, "rows"), 0), "function"), "spin");
    cr_expect_eq(sched_getscheduler(daemon->pid), SCHED_OTHER);
}
