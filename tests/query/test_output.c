/* Text, JSON and CSV; help; status. */
#include "common/simulated.h"

SUITE(output);

#define QUERIES "runs", "status", "top", "stat", "sched", "contention", "events"

/* Reads one RFC 4180 field, and leaves `at` on the character that ends it. */
static json_object *read_csv_field(const char **at) {
    g_autoptr(GString) field = g_string_new(NULL);
    for (bool quoted = false; **at && (quoted || !strchr(",\r\n", **at)); ++*at) {
        if (**at != '"')
            g_string_append_c(field, **at);
        else if (quoted && (*at)[1] == '"')
            g_string_append_c(field, *++*at);
        else
            quoted = !quoted;
    }
    return json_object_new_string(field->str);
}

static json_object *read_csv_line(const char **at) {
    json_object *fields = json_object_new_array();
    json_object_array_add(fields, read_csv_field(at));
    while (**at == ',') {
        ++*at;
        json_object_array_add(fields, read_csv_field(at));
    }
    *at += strspn(*at, "\r\n");
    return fields;
}

/* Rows like a query's, with every value as text. The caller puts the list. */
static json_object *parse_csv(const char *text) {
    cr_assert(g_utf8_validate(text, -1, NULL), "the CSV is not UTF-8");
    json_object *header = read_csv_line(&text), *rows = json_object_new_array();
    while (*text) {
        json_object *fields = read_csv_line(&text), *row = json_object_new_object();
        cr_assert_eq(json_length(fields), json_length(header), "ragged CSV: %s", json_object_to_json_string(fields));
        for (size_t i = 0; i < json_length(fields); i++)
            json_object_object_add(row, json_object_get_string(json_item(header, i)),
                                   json_object_get(json_item(fields, i)));
        json_object_array_add(rows, row);
        json_object_put(fields);
    }
    json_object_put(header);
    return rows;
}

static void expect_formats_agree(const char *command, const char *by, const char *const *keys) {
    json_object *rows = ROWS(command, "--run", "last", "--by", by);
    json_object *csv = parse_csv(succeed(RINGSIDE(command, "--run", "last", "--by", by, "--csv"))->out);
    cr_assert_gt(json_length(rows), 0);
    cr_assert_eq(json_length(csv), json_length(rows));
    for (size_t i = 0; i < json_length(rows); i++)
        for (const char *const *key = keys; *key; key++)
            cr_expect_str_eq(json_text(json_item(csv, i), *key), json_text(json_item(rows, i), *key),
                             "%s of row %zu of %s differs", *key, i, command);
    json_object_put(csv);

    /* The first two keys are a name and a count, which text may group into thousands. */
    g_autoptr(GString) text = g_string_new(succeed(RINGSIDE(command, "--run", "last", "--by", by))->out);
    g_string_replace(text, ",", "", 0);
    g_autofree char *name = g_regex_escape_string(json_text(json_item(rows, 0), keys[0]), -1);
    const char *pattern = text_of("^(?=.*%s)(?=.*\\b%s\\b)", name, json_text(json_item(rows, 0), keys[1]));
    cr_expect(g_regex_match_simple(pattern, text->str, G_REGEX_MULTILINE, 0), "no %s in: %s", pattern, text->str);
}

Test(output, text_json_and_csv_agree) {
    simulate_switcher("switcher", 40);
    expect_formats_agree("top", "function", ARGS("function", "samples", "module", "self_ns", "total_ns"));
    expect_formats_agree("sched", "thread", ARGS("comm", "switches", "tid", "voluntary", "running_ns", "blocked_ns"));
}

Test(output, every_query_has_every_format_and_no_colour_in_a_pipe) {
    g_setenv("TERM", "xterm-256color", TRUE);
    simulate_false_sharing("p_atomic", 300);
    for (const char *const *command = ARGS(QUERIES); *command; command++) {
        json_object *result = QUERY(*command);
        cr_expect(json_object_object_get_ex(result, "window", NULL), "%s has no window", *command);
        json_object *csv = parse_csv(succeed(RINGSIDE(*command, "--csv"))->out);
        cr_expect_eq(json_length(csv), json_length(json_member(result, "rows")), "%s has other rows in CSV", *command);
        json_object_put(csv);
        const char *text = succeed(RINGSIDE(*command))->out;
        cr_expect(*text && !strchr(text, '\033'), "%s printed: %.300s", *command, text);
    }
    json_object *quality = json_member(QUERY("top"), "quality");
    for (const char *const *key =
             ARGS("sample_event", "lost_events", "gaps", "truncated_stacks", "unresolved_frames", "notes");
         *key; key++)
        cr_expect_not_null(json_member(quality, *key), "quality has no %s", *key);
}

Test(output, hostile_thread_names_stay_text) {
    static const struct {
        const char *name, *start; /* how JSON and CSV must give it */
    } cases[] = {
        {"a \"b\",c;<i>%s\\", "a \"b\",c;<i>%s\\"},
        {"two\nlines", "two"},
        {"red\033[31m\r\a", "red"},
        {"cut-in-half-12\xc3\xa9", "cut-in-half-12"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        simulate_named("named", cases[i].name);
        const char *comm = json_text(json_item(ROWS("top", "--run", "last", "--by", "thread"), 0), "comm");
        cr_expect(g_str_has_prefix(comm, cases[i].start), "case %zu is '%s' in JSON", i, comm);
        cr_expect_not_null(json_find(ROWS("events", "--run", "last"), "comm", comm));
        json_object *csv = parse_csv(succeed(RINGSIDE("top", "--run", "last", "--by", "thread", "--csv"))->out);
        cr_expect(g_str_has_prefix(json_text(json_item(csv, 0), "comm"), cases[i].start), "case %zu in CSV", i);
        json_object_put(csv);
        const char *table = succeed(RINGSIDE("sched", "--run", "last", "--by", "thread"))->out;
        const char *log = succeed(RINGSIDE("events", "--run", "last"))->out;
        for (const char *const *text = ARGS(table, log); *text; text++)
            cr_expect(g_utf8_validate(*text, -1, NULL) && !strpbrk(*text, "\033\r\a") && !strstr(*text, "\nlines"),
                      "case %zu is not plain text", i);
    }
}

Test(output, help_has_an_example_for_each_command) {
    const char *overview = succeed(own(child_run(ARGS(path_ringside(), "--help"))))->out;
    for (const char *const *command = ARGS("run", QUERIES); *command; command++) {
        cr_expect(g_regex_match_simple(text_of("^ +%s ", *command), overview, G_REGEX_MULTILINE, 0), "%s is not listed",
                  *command);
        const char *help = succeed(RINGSIDE(*command, "--help"))->out, *example = strstr(help, "Example");
        cr_expect(example && strstr(example, text_of("ringside %s", *command)), "no example in: %s", help);
    }
    cr_expect_not_null(strstr(succeed(own(child_run(ARGS(path_ringsided(), "--help"))))->out, "Example"));
    cr_expect_not(g_file_test(store, G_FILE_TEST_EXISTS));
}

Test(output, status_sizes_add_up) {
    simulate_storm("storm", 20000);
    json_object *rows = ROWS("status", "--sizes");
    expect_int(json_int(row_where(rows, "type", "switch"), "count"), 20000 + 1); /* and one from the idle task */
    cr_expect_eq(json_int(row_where(rows, "type", "sample"), "count"), json_sum(ROWS("top"), "samples"));
    FOR_EACH_ROW(row, rows) {
        if (json_int(row, "count") == 0)
            continue;
        const char *whole = json_object_to_json_string(row);
        double least = json_double(row, "min"), mean = json_double(row, "mean"), most = json_double(row, "max");
        cr_expect(least <= mean && mean <= most && json_double(row, "stddev") <= most - least, "%s", whole);
        expect_near(whole, (int64_t)(mean * json_double(row, "count")), json_int(row, "sum"), 0.01, 1);
    }
}
