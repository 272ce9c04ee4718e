/* Recordings that perf makes here are imported, and agree with perf. */
#include "common/programs.h"

LIVE_SUITE(perf);

static void need_perf(void) {
    need_program("perf");
    g_setenv("HOME", scratch, TRUE); /* where perf keeps copies of binaries */
}

/* perf links a binary into its cache, and each test removes its own. That would change a shared file under the others.
 */
static const char *own_split(void) {
    shell(text_of("[ -e split ] || cp %s split", path_workload("split")));
    return path_join(scratch, "split");
}

/* On one CPU: without timestamps, perf itself may read a migrated task's samples before its mappings. */
static void expect_as_perf_reports(const char *flags) {
    shell(text_of("taskset -c %s perf record -q --no-bpf-event -e cpu-clock -F 999 %s -o perf.data %s 0.3", cpu_name(0),
                  flags, own_split()));
    const char *report = shell("perf report -i perf.data --stdio --no-children -g none -F sample,sym 2>&1")->out;
    succeed(RINGSIDE("import", path_join(scratch, "perf.data")));
    json_object *rows = ROWS("top");
    g_auto(GStrv) lines = g_strsplit(report, "\n", -1);
    int64_t total = 0, compared = 0;
    for (char **line = lines; *line; line++) {
        int64_t samples = g_ascii_strtoll(*line, NULL, 10);
        char *name = strstr(*line, "burn_");
        total += samples;
        if (name && ++compared)
            cr_expect_eq(json_int(row_where(rows, "function", g_strchomp(name)), "samples"), samples, "%s", flags);
    }
    cr_expect(compared >= 2 && json_sum(rows, "samples") == total, "%s: %s", flags, report);
    expect_near("CPU time", json_sum(rows, "self_ns"), total * 1001001, 0.001, 0);
    if (strstr(flags, "dwarf"))
        cr_expect_gt(json_int(row_where(rows, "function", "main"), "total_ns"), total * 900000);
}

Test(perf, recordings_made_here_agree_with_perf_report) {
    need_perf();
    expect_as_perf_reports("");
    expect_as_perf_reports("-g --sample-cpu --buildid-mmap");
    expect_as_perf_reports("--call-graph dwarf");
    expect_as_perf_reports("--no-timestamp");
    expect_as_perf_reports("-z");
}

Test(perf, pipe_from_perf) {
    need_perf();
    shell(text_of("perf record -q --no-bpf-event -e cpu-clock -o - %s 0.2 | %s import --store store -", own_split(),
                  path_ringside()));
    cr_expect_str_eq(json_text(json_item(ROWS("top", "--run", "stdin"), 0), "function"), "burn_seventy");
}

Test(perf, names_come_only_from_the_binary_that_was_recorded) {
    need_perf();
    const char *data = path_join(scratch, "perf.data");
    shell(text_of("cp %s program && perf record -q --no-bpf-event -e cpu-clock ./program 0.2 && "
                  "perf record -q --no-bpf-event -B -e cpu-clock -o bare.data ./program 0.1",
                  path_workload("split")));
    g_setenv("HOME", path_join(scratch, "elsewhere"), TRUE);
    shell("ln program as-perf-links-it-into-its-cache");
    succeed(RINGSIDE("import", path_join(scratch, "bare.data")));
    row_where(ROWS("top"), "function", "burn_seventy");
    for (const char *const *copy = ARGS("cp -p", "cp"); *copy; copy++) {
        shell(text_of("%s %s program", *copy, path_workload("split")));
        succeed(RINGSIDE("import", path_join(scratch, "bare.data")));
        cr_expect(!json_find(ROWS("top"), "function", "burn_seventy") && has_note(QUERY("top"), "has changed"));
    }

    shell(text_of("mkdir kept && mv program kept && cp %s program", path_workload("mangled")));
    succeed(RINGSIDE("import", data));
    cr_expect(g_str_has_prefix(json_text(json_item(ROWS("top"), 0), "function"), "program"));
    row_where(ROWS("top", "--debug-dir", path_join(scratch, "kept")), "function", "burn_seventy");
    succeed(RINGSIDE("import", "--debug-dir", path_join(scratch, "kept"), data));
    row_where(ROWS("top"), "function", "burn_seventy");
    g_setenv("HOME", scratch, TRUE);
    succeed(RINGSIDE("import", data));
    shell("rm -r .debug kept");
    row_where(ROWS("top"), "function", "burn_seventy");
}

Test(perf, switch_records_agree_with_the_threads_own_counts) {
    need_perf();
    for (const char *const *flags = ARGS("", "--sample-cpu", "-a"); *flags; flags++) {
        struct child *storm = shell(text_of("perf record -q --no-bpf-event -m 8M -e cpu-clock -F 99 --switch-events %s "
                                            "sh -c 'echo $$ >pid; exec %s 0.1'",
                                            *flags, path_workload("storm")));
        succeed(RINGSIDE("import", path_join(scratch, "perf.data")));
        json_object *result = QUERY("sched", "--pid", g_strchomp((char *)read_file(path_join(scratch, "pid"))));
        expect_near("switches", json_sum(json_member(result, "rows"), "switches"), printed_number(storm, "switches"),
                    0.01, 30);
        cr_expect(has_note(result, "no wake-ups"));
    }
}

Test(perf, each_event_is_a_profile_of_its_own) {
    need_perf();
    shell(text_of("perf record -q --no-bpf-event -a -e page-faults/period=1/ -e cpu-clock/freq=999/ sh -c 'sleep 0.2; "
                  "echo $$ >pid; exec %s 0.2'",
                  own_split()));
    succeed(RINGSIDE("import", path_join(scratch, "perf.data")));
    const char *pid = g_strchomp((char *)read_file(path_join(scratch, "pid")));
    json_object *result = QUERY("top", "--pid", pid), *faults = QUERY("top", "--pid", pid, "--event", "page-faults");
    cr_expect(g_str_has_prefix(json_text(json_member(result, "quality"), "sample_event"), "cpu-clock") &&
              has_note(result, "--event selects"));
    cr_expect_str_eq(json_text(json_item(json_member(result, "rows"), 0), "function"), "burn_seventy");
    cr_expect(json_length(json_member(faults, "rows")) && !has_note(faults, "--event selects"));
    cr_expect_null(strstr(json_text(json_member(faults, "quality"), "sample_event"), "cpu-clock"));
    cr_expect_eq(count_where(ROWS("top", "--by", "thread"), "comm", "swapper"), 0);
    expect_refusal(RINGSIDE("top", "--event", "cycles"), 1, "its events are: page-faults");
}

Test(perf, a_renamed_clock_is_the_default_and_counts_once_if_recorded_twice) {
    need_perf();
    shell(text_of("perf record -q --no-bpf-event -e page-faults/period=1/ -e cpu-clock/freq=999,name=mine/ "
                  "-e cpu-clock/freq=999,name=mine/ %s 0.2",
                  own_split()));
    succeed(RINGSIDE("import", path_join(scratch, "perf.data")));
    json_object *result = QUERY("top");
    cr_expect_str_eq(json_text(json_member(result, "quality"), "sample_event"), "mine");
    cr_expect(has_note(result, "mine #2"), "%s", shown(result));
}

Test(perf, a_perf_map_names_jit_code) {
    need_perf();
    need_program("node");
    shell("perf record -q --no-bpf-event -e cpu-clock sh -c 'echo $$ >pid; exec node --perf-basic-prof "
          "\"$SOURCES/hot.js\"'");
    succeed(RINGSIDE("import", path_join(scratch, "perf.data")));
    shell("rm /tmp/perf-$(cat pid).map");
    json_object *first = json_item(ROWS("top"), 0);
    cr_expect(strstr(json_text(first, "function"), "hot.js") && g_str_has_prefix(json_text(first, "module"), "perf-"),
              "%s", shown(first));
}

Test(perf, perf_sched_record_gives_switches_and_wakers) {
    need_perf();
    if (shell("perf sched record -o probe.data true >/dev/null 2>&1 && echo works || true")->out[0] != 'w')
        cr_skip_test("needs tracefs");
    struct child *storm =
        shell(text_of("perf sched record -q -m 32M sh -c 'echo $$ >pid; exec %s 0.05'", path_workload("storm")));
    succeed(RINGSIDE("import", path_join(scratch, "perf.data")));
    const char *pid = g_strchomp((char *)read_file(path_join(scratch, "pid")));
    json_object *result = QUERY("sched", "--pid", pid), *waits = ROWS("waits", "--pid", pid);
    expect_near("switches", json_sum(json_member(result, "rows"), "switches"), printed_number(storm, "switches"), 0.01,
                30);
    cr_expect_not(has_note(result, "no wake-ups"));
    cr_expect_eq(count_where(json_member(json_item(waits, 0), "wakers"), "comm", "storm"), 2, "%s", shown(waits));
    json_object *top = QUERY("top");
    cr_expect_leq(json_sum(json_member(top, "rows"), "self_ns"),
                  json_int(json_member(top, "window"), "duration_ns") * (int64_t)g_get_num_processors());
}
