/* CPU samples, against programs of known shape. */
#include "base/clock.h"
#include "common/fixture.h"

LIVE_SUITE(samples);

static double share_of(json_object *rows, const char *function, const char *key) {
    return json_double(row_where(rows, "function", function), key) / (double)json_sum(rows, "self_ns");
}

Test(samples, seventy_thirty_split_shows_within_four_points) {
    record_workload_once("split", "1");
    json_object *result = QUERY("top", "--run", "last"), *rows = json_member(result, "rows");
    double seventy = share_of(rows, "burn_seventy", "self_ns"), thirty = share_of(rows, "burn_thirty", "self_ns");
    cr_expect_float_eq(seventy, 0.7, 0.04, "burn_seventy has %.3f", seventy);
    cr_expect_float_eq(thirty, 0.3, 0.04, "burn_thirty has %.3f", thirty);
    cr_expect_str_eq(json_text(json_item(rows, 0), "function"), "burn_seventy");
    cr_expect_str_eq(json_text(json_item(rows, 0), "module"), "split");
    cr_expect_gt(share_of(rows, "main", "total_ns"), 0.95);
    cr_expect_eq(json_int(row_where(rows, "function", "main"), "samples"), 0);
    expect_near("sampled time", json_sum(rows, "self_ns"), 1000000000, 0.2, 0);
    cr_expect(g_strv_contains(ARGS("cycles", "cpu-clock"), json_text(json_member(result, "quality"), "sample_event")));
}

Test(samples, stacks_are_whole_without_frame_pointers) {
    record_workload_once("split", "1");
    size_t checked = 0;
    FOR_EACH_ROW(row, ROWS("events", "--run", "last", "--type", "sample")) {
        if (!g_str_equal(json_text(row, "function"), "burn_seventy"))
            continue;
        json_object *stack = json_member(row, "stack");
        const char *frames = json_object_to_json_string_ext(stack, JSON_C_TO_STRING_PLAIN);
        cr_assert(g_regex_match_simple("^\\[(\"clock_seconds\",)?(\"burn_until\",)?\"burn_seventy\",\"work\",\"main\"",
                                       frames, 0, 0),
                  "%s", frames);
        cr_assert_not(json_int(row, "truncated"));
        checked++;
    }
    cr_expect_gt(checked, 100);
}

Test(samples, process_older_than_the_daemon_is_named) {
    struct child *elder = own(child_start(ARGS(path_workload("split"), "0.6"), NULL));
    clockid_t clock = 0;
    cr_assert_eq(clock_getcpuclockid(elder->pid, &clock), 0);
    for (gint64 since_us = g_get_monotonic_time(); clock_read_ns(clock) < 20 * NS_PER_MS;)
        cr_assert(keep_waiting(since_us));
    child_signal(elder, SIGSTOP);
    struct child *daemon = start_daemon(NULL);
    child_signal(elder, SIGCONT);
    succeed(elder);
    stop_daemon(daemon);
    const char *pid = text_of("%d", elder->pid);
    json_object *rows = ROWS("top", "--pid", pid);
    cr_expect_str_eq(json_text(json_item(rows, 0), "function"), "burn_seventy");
    cr_expect_gt(share_of(rows, "main", "total_ns"), 0.9);
    cr_expect_str_eq(json_text(json_item(ROWS("top", "--pid", pid, "--by", "process"), 0), "comm"), "split");
}

Test(samples, kernel_frames_are_named_and_joined_to_their_user_callers) {
    record_workload_once("faulter", "0.4");
    json_object *rows = ROWS("top", "--run", "last");
    const char *symbols = read_file("/proc/kallsyms");
    const char *hottest = json_text(row_where(rows, "module", "[kernel]"), "function");
    cr_expect_not_null(strstr(symbols, text_of(" %s\n", hottest)), "'%s' is not a kernel symbol", hottest);
    cr_expect_gt(share_of(rows, "handle_mm_fault", "total_ns"), 0.05);
    cr_expect_gt(share_of(rows, "main", "total_ns"), 0.9);
}

Test(samples, cxx_names_are_demangled) {
    record("mangled", "0.2");
    const char *function = json_text(json_item(ROWS("top", "--run", "last"), 0), "function");
    cr_expect(g_str_has_prefix(function, "geometry::Mesh::refine"), "%s", function);
}

Test(samples, deleted_binary_keeps_its_names) {
    const char *copy = path_join(scratch, "fleeting");
    succeed(
        RINGSIDE("run", "--", "sh", "-c", "cp \"$0\" \"$1\" && \"$1\" 0.3 && rm \"$1\"", path_workload("split"), copy));
    cr_expect_str_eq(json_text(row_where(ROWS("top", "--run", "last"), "function", "burn_seventy"), "module"),
                     "fleeting");
}

Test(samples, forked_child_is_named_without_an_exec) {
    record("n_fork_private", "0.4");
    json_object *processes = ROWS("top", "--run", "last", "--by", "process");
    cr_assert_eq(count_where(processes, "comm", "n_fork_private"), 2);
    for (size_t i = 0; i < 2; i++) {
        json_object *rows = ROWS("top", "--run", "last", "--pid", json_text(json_item(processes, i), "pid"));
        cr_expect_str_eq(json_text(json_item(rows, 0), "function"), "work");
    }
}

Test(samples, every_format_exports_kernel_frames_and_libraries) {
    record_workload_once("faulter", "0.4");
    for (const char *const *format = ARGS("folded", "svg", "html", "perfetto", "perfsuite"); *format; format++) {
        struct child *exported = succeed(RINGSIDE("export", "--run", "last", "--format", *format));
        const char *hottest = json_text(row_where(ROWS("top", "--run", "last"), "module", "[kernel]"), "function");
        size_t size = 0;
        g_autofree char *bytes = NULL;
        cr_assert(g_file_get_contents(text_of("/proc/self/fd/%d", exported->out_fd), &bytes, &size, NULL));
        cr_expect_not_null(memmem(bytes, size, hottest, strlen(hottest)), "%s lacks %s", *format, hottest);
    }
    succeed(RINGSIDE("export", "--run", "last", "--format", "pprof"));
}
