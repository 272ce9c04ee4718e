/* export --format pprof, as Go's copy of Google's pprof reads it. */
#include "base/bytes.h"
#include "common/simulated.h"

SUITE(pprof);

#define PPROF(...) (pprof(ARGS(__VA_ARGS__))->out)

static const char *profile_path(void) {
    return text_of("%s/profile.pb.gz", scratch);
}

#define EXPORT(...) succeed(RINGSIDE("export", "--format", "pprof", "-o", profile_path(), __VA_ARGS__))

static struct child *pprof(const char *const *flags) {
    need_program("go");
    g_setenv("HOME", scratch, TRUE); /* where Go keeps its cache and its counters */
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "go", "tool", "pprof", "-nodefraction=0", "-symbolize=none", NULL);
    g_strv_builder_addv(builder, (const char **)flags);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    return succeed(own(child_start_joined((const char *const *)argv, ARGS(profile_path()))));
}

/* Of the row of a -top report whose name matches a pattern: its own value, or with `is_total` its callees' too. */
static int64_t value_of(const char *report, const char *pattern, bool is_total) {
    g_autoptr(GRegex) row = g_regex_new(text_of("^ *(\\d+)\\S* +\\S+%% +\\S+%% +(\\d+)\\S* +\\S+%% +%s$", pattern),
                                        G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    cr_assert(g_regex_match(row, report, 0, &match), "no %s in %s", pattern, report);
    g_autofree char *number = g_match_info_fetch(match, 1 + is_total);
    return g_ascii_strtoll(number, NULL, 10);
}

static void expect_shown(const char *report, int64_t value) {
    cr_expect(strstr(report, text_of("accounting for %" G_GINT64_FORMAT ",", value)), "%s", report);
}

Test(pprof, functions_lines_and_inlining_are_those_of_top) {
    compile("cc -g -pthread", "lines.c", "lines");
    struct one_run recording = begin_one_run("lines");
    struct script_thread *leader = script_spawn(recording.script, path_join(scratch, "lines"), 0);
    struct script_thread *helper = script_clone(leader, "helper", 1);
    script_compute(leader, MS(300), STACK("main", "heavy@line: inner"));
    script_compute(leader, MS(150), STACK("main", "shared@line: shared"));
    script_compute(helper, MS(50), STACK("light", "shared@line: shared"));
    script_exit(helper);
    script_exit(leader);
    end_one_run(recording);
    EXPORT("--run", "last");
    json_object *rows = ROWS("top", "--run", "last", "--inline"), *lines = ROWS("top", "--run", "last", "--by", "line");
    const char *times = PPROF("-top", "-unit=ns"), *counts = PPROF("-top", "-sample_index=samples");
    expect_shown(counts, 500);
    cr_expect(strstr(times, "of 500000000ns total"), "%s", times);
    for (const char *const *name = ARGS("heavy", "shared", "inner", "middle", "main"); *name; name++) {
        json_object *row = row_where(rows, "function", *name);
        const char *pattern = text_of("%s%s", *name, json_int(row, "inlined") ? " \\(inline\\)" : "");
        cr_expect_eq(value_of(counts, pattern, false), json_int(row, "samples"), "%s", *name);
        cr_expect_eq(value_of(times, pattern, true), json_int(row, "total_ns"), "%s", *name);
    }
    const char *by_line = text_of("heavy \\S*lines\\.c:%" G_GINT64_FORMAT, marked_line("lines.c", "heavy"));
    int64_t line_ns = value_of(PPROF("-top", "-lines", "-unit=ns"), by_line, true);
    expect_int(line_ns, MS(300));
    expect_shown(PPROF("-top", "-lines", "-sample_index=samples"), json_sum(lines, "samples"));
    const char *build_id = shell("readelf -n lines | sed -n 's/.*Build ID: //p'")->out;
    cr_expect(g_str_has_prefix(times, text_of("File: lines\nBuild ID: %s", build_id)), "%s", times);
    cr_expect(strstr(times, "\nTime: ") && strstr(times, "\nDuration: "), "%s", times);

    static const char *const labels[][3] = {
        {"thread", "thread", "comm"}, {"thread", "tid", "tid"}, {"process", "pid", "pid"}, {"cpu", "cpu", "cpu"}};
    for (size_t i = 0; i < G_N_ELEMENTS(labels); i++) {
        json_object *groups = ROWS("top", "--run", "last", "--by", labels[i][0]), *row = json_item(groups, 0);
        const char *focus = text_of("-tagfocus=%s=^%s$", labels[i][1], json_text(row, labels[i][2]));
        int64_t count = printed_number(pprof(ARGS("-top", "-sample_index=samples", focus)), "accounting for ");
        expect_near(focus, count, g_str_equal(labels[i][0], "process") ? 500 : 450, 0, 0);
    }
    expect_shown(PPROF("-top", "-sample_index=samples", text_of("-tagfocus=host=^%s$", g_get_host_name())),
                 json_sum(rows, "samples"));
}

/* Parca refuses others. Go's tool renumbers mappings as it reads them, so the file is parsed here: field 3 of a profile
 * is a mapping, whose field 1 is its id. */
Test(pprof, mappings_are_numbered_in_their_order) {
    struct one_run recording = begin_one_run("two");
    run_mangled(recording.script, 10);
    run_split(recording.script, 2);
    run_quarters(recording.script, 500);
    end_one_run(recording);
    EXPORT("--run", "last");
    shell("gzip -d profile.pb.gz");
    g_autofree char *contents = NULL;
    size_t size = 0;
    cr_assert(g_file_get_contents(path_join(scratch, "profile.pb"), &contents, &size, NULL));
    uint64_t count = 0;
    for (struct span input = span_of(contents, size); span_left(&input);) {
        uint64_t tag = span_number(&input), value = span_number(&input);
        struct span message = span_take(&input, tag % 8 == 2 ? value : 0);
        if (tag / 8 == 3 && span_number(&message) == 8)
            cr_expect_eq(span_number(&message), ++count);
    }
    cr_expect_eq(count, 3);
}

Test(pprof, odd_names_stay_text) {
    simulate_named("named", "a\n\033[2J\"\xff");
    EXPORT("--run", "named");
    const char *tags = PPROF("-tags");
    cr_expect(strstr(tags, "a\\x0a\\x1b[2J\"\xef\xbf\xbd\n"), "%s", tags);
}

Test(pprof, an_empty_selection_says_so_and_a_full_disk_is_an_error) {
    simulate_split("split", 2);
    EXPORT("--until", "2001-01-01T00:00");
    const char *comments = PPROF("-comments");
    cr_expect(strstr(comments, "nothing was recorded") && strstr(comments, "has no samples"), "%s", comments);
    const char *script = text_of("%s export --store %s --format pprof >/dev/full", path_ringside(), store);
    expect_refusal(own(child_run(ARGS("sh", "-c", script))), 1, "No space left");
}
