/* CPU samples, against programs of known shape and against perf. */
#include "fixture.h"

SYSTEM_SUITE(samples);

static double share_of(json_object *rows, const char *function, const char *key) {
    return json_double(row_where(rows, "function", function), key) / (double)json_sum(rows, "self_ns");
}

Test(samples, seventy_thirty_split_shows_within_four_points) {
    record("split", "2");
    json_object *result = QUERY("top", "--run", "last"), *rows = json_member(result, "rows");
    double seventy = share_of(rows, "burn_seventy", "self_ns"), thirty = share_of(rows, "burn_thirty", "self_ns");
    cr_expect_float_eq(seventy, 0.7, 0.04, "burn_seventy has %.3f", seventy);
    cr_expect_float_eq(thirty, 0.3, 0.04, "burn_thirty has %.3f", thirty);
    cr_expect_str_eq(json_text(json_item(rows, 0), "function"), "burn_seventy");
    cr_expect_str_eq(json_text(json_item(rows, 0), "module"), "split");
    cr_expect_gt(share_of(rows, "main", "total_ns"), 0.95);
    cr_expect_eq(json_int(row_where(rows, "function", "main"), "samples"), 0);
    expect_near("sampled time", json_sum(rows, "self_ns"), 2000000000, 0.2, 0);
    cr_expect(g_strv_contains(ARGS("cycles", "cpu-clock"), json_text(json_member(result, "quality"), "sample_event")));
}

Test(samples, stacks_are_whole_without_frame_pointers) {
    record("split", "0.3");
    size_t checked = 0;
    FOR_EACH_ROW(row, ROWS("events", "--run", "last", "--type", "sample")) {
        if (!g_str_equal(json_text(row, "function"), "burn_seventy"))
            continue;
        json_object *stack = json_member(row, "stack");
        const char *frames = json_object_to_json_string_ext(stack, JSON_C_TO_STRING_PLAIN);
        cr_assert(g_regex_match_simple("^\\[(\"burn_until\",)?\"burn_seventy\",\"work\",\"main\"", frames, 0, 0), "%s",
                  frames);
        cr_assert_not(json_int(row, "truncated"));
        checked++;
    }
    cr_expect_gt(checked, 100);
}

Test(samples, process_older_than_the_daemon_is_named) {
    need_recording();
    struct child *elder = own(child_start(ARGS(path_workload("split"), "1"), NULL));
    g_usleep(100000);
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
    record("faulter", "0.4");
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
    need_recording();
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

Test(samples, redis_has_the_same_top_functions_as_in_perf) {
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
