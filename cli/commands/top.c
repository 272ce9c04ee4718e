/* ringside top. */
#include <inttypes.h>

#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/render/text_output.h"
#include "query/profile/top_answer.h"

#define INLINED_SHARE_MENTIONED 0.1

/* Groups rows by two keys. Each group has its `samples` and its `rows`; the most sampled comes first. */
static json_object *group_rows(json_object *rows, const char *key, const char *other_key) {
    json_object *groups = json_object_new_array();
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < doc_length(rows); i++) {
        json_object *row = doc_at(rows, i);
        char *name = g_strdup_printf("%" PRId64 " %s", doc_int(row, key), doc_string(row, other_key) ?: "");
        json_object *group = g_hash_table_lookup(by_key, name) ?: doc_append_map(groups);
        g_hash_table_insert(by_key, name, group);
        json_object_array_add(doc_get(group, "rows") ?: doc_add_list(group, "rows"), json_object_get(row));
        row_add(group, "samples", doc_int(row, "samples"));
    }
    ROWS_SORT(groups, "-samples");
    return groups;
}

static void print_group_heading(json_object *group, int indent, const char *kind, const char *key,
                                const char *name_key) {
    json_object *first = doc_at(doc_get(group, "rows"), 0);
    g_autofree char *id = text_value(doc_get(first, key), COLUMN_ID),
                    *samples = text_value(doc_get(group, "samples"), COLUMN_COUNT);
    text_print_line(true, "%*s%s %s %s: %s samples in these lines", indent, "", kind, id,
                    doc_string(first, name_key) ?: "", samples);
}

static void print_by_thread(const struct answer *answer, json_object *rows) {
    g_autoptr(GArray) columns = g_array_new(TRUE, FALSE, sizeof(struct column));
    for (const struct column *column = (const void *)answer->columns->data; column->key; column++)
        if (!g_strv_contains((const char *const[]){"pid", "tid", "comm", NULL}, column->key))
            g_array_append_vals(columns, column, 1);
    text_print_line(true, "host %s", doc_string(answer->window, "host") ?: "-");
    g_autoptr(json_object) processes = group_rows(rows, "pid", "pid");
    for (size_t i = 0; i < doc_length(processes); i++) {
        print_group_heading(doc_at(processes, i), 2, "process", "pid", "process_comm");
        g_autoptr(json_object) threads = group_rows(doc_get(doc_at(processes, i), "rows"), "tid", "comm");
        for (size_t j = 0; j < doc_length(threads); j++) {
            print_group_heading(doc_at(threads, j), 4, "thread", "tid", "comm");
            text_print_table((const void *)columns->data, doc_get(doc_at(threads, j), "rows"), 6);
        }
    }
}

static void print_focus(json_object *focus, const char *relation) {
    g_autofree char *total = text_value(doc_get(focus, "total_ns"), COLUMN_DURATION);
    g_autofree char *self = text_value(doc_get(focus, "self_ns"), COLUMN_DURATION);
    if (focus)
        text_print_line(false, "%s of %s, which took %s, %s of it in its own code:", relation,
                        doc_string(focus, "function"), total, self);
}

static void print_top(const struct answer *answer, json_object *rows) {
    print_focus(doc_get(answer->doc, "callers_of"), "Callers");
    print_focus(doc_get(answer->doc, "callees_of"), "Callees");
    json_object *first = doc_at(rows, 0);
    if (first && json_object_object_get_ex(first, "tid", NULL) && json_object_object_get_ex(first, "line", NULL))
        print_by_thread(answer, rows);
    else
        text_print_rows(answer, rows);
    if (doc_double(answer->doc, "inlined_share") >= INLINED_SHARE_MENTIONED)
        text_print_line(false, "%.0f%% of the time is in inlined functions; --inline ranks those by themselves.",
                        100 * doc_double(answer->doc, "inlined_share"));
}

static int check_exclusive(const struct options *options, const char *flag, const char *const *others, GError **error) {
    for (; options_have(options, flag) && *others; others++)
        if (options_have(options, *others))
            return error_set(error, ERROR_USAGE, "--%s and --%s exclude each other", flag, *others);
    return 0;
}

static int prepare_top(struct options *options, GError **error) {
    static const char *const not_live[] = {"json",      "csv",   "quickfix", "since",   "until", "run",
                                           "iteration", "phase", "callers",  "callees", NULL};
    for (const char *const *flag = (const char *const[]){"interval", "window", NULL}; *flag; flag++)
        if (options_have(options, *flag) && !options_have(options, "live"))
            return error_set(error, ERROR_USAGE, "--%s goes with --live", *flag);
    int r = check_exclusive(options, "live", not_live, error)
                ?: check_exclusive(options, "quickfix", (const char *const[]){"json", "csv", NULL}, error);
    if (r != 0 || !options->output.quickfix)
        return r;
    if (!options_have(options, "by"))
        return options_set(options, "by", json_object_new_string("line"), error);
    return options->request.by & BY_LINE
               ? 0
               : error_set(error, ERROR_USAGE, "--quickfix needs 'line' among the keys of --by");
}

const struct command top_command = {
    .name = "top",
    .summary = "Where CPU time went",
    .example = "ringside top --run last --by thread,line --own-code",
    .flags =
        (const struct flag[]){
            {"by", CHOICES(request.by), "KEYS",
             "Any of function (the default), line, module, thread, process, cpu, host and role",
             OF({"function", BY_FUNCTION}, {"line", BY_LINE}, {"module", BY_MODULE}, {"thread", BY_THREAD},
                {"process", BY_PROCESS}, {"cpu", BY_CPU}, {"host", BY_HOST}, {"role", BY_ROLE})},
            {"own-code", SWITCH(request.top.own_code), "Charge library code to the line of yours that called it"},
            {"inline", SWITCH(request.top.charges_inlined), "Give inlined functions their own time, not only a total"},
            {"no-inline", SWITCH(request.no_inline), "Leave inlined functions out, which is faster"},
            {"interpreter", SWITCH(request.shows_interpreter),
             "Give the functions of Python's interpreter their own time"},
            {"callers", TEXT(request.top.callers), "FUNCTION", "Show who called this function"},
            {"callees", TEXT(request.top.callees), "FUNCTION", "Show what this function called"},
            {"quickfix", SWITCH(output.quickfix), "Print 'file:line: message' rows, for vim and emacs",
             .is_local = true},
            {"live", SWITCH(live.is_on), "Keep showing the CPUs, the hottest code and contended lines"},
            {"interval", DURATION(live.interval_ns), "DURATION",
             "With --live: the time between refreshes (default: 1s)", .fallback = "1s", .is_local = true},
            {"window", DURATION(live.window_ns), "DURATION",
             "With --live: how far back the figures reach (default: 5s)", .fallback = "5s"},
            {0}},
    .selects = true,
    .omits_warmup = true,
    .symbolizes = true,
    .prepare = prepare_top,
    .analyse = query_top,
    .columns = top_columns,
    .print_rows = print_top,
    .notes_follow_rows = true,
    .ranked_by = (const char *const[]){"-self_ns", "-total_ns", NULL},
};
