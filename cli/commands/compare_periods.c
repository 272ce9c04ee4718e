#include "cli/commands/compare_periods.h"

#include "base/units.h"
#include "cli/render/text_output.h"
#include "history/period_compare.h"

static void print_changes(const struct answer *answer, json_object *rows) {
    g_autoptr(json_object) changed = json_object_new_array();
    for (size_t i = 0; i < doc_length(rows); i++) {
        json_object *row = doc_at(rows, i);
        int64_t excess_ns = doc_int(row, "excess_ns");
        g_autofree char *size = format_duration(ABS(excess_ns));
        g_autofree char *difference = g_strconcat(excess_ns < 0 ? "-" : "+", size, NULL);
        g_autofree char *change =
            doc_get(row, "change") ? g_strdup_printf("%+.1f%%", 100 * doc_double(row, "change")) : g_strdup("new");
        doc_set_string(row, "excess_text", difference);
        doc_set_string(row, "change_text", change);
        doc_set_string(row, "part", doc_string(row, "function") ?: "(the whole process)");
        if (doc_bool(row, "significant"))
            json_object_array_add(changed, json_object_get(row));
    }
    json_object *base = doc_get(answer->doc, "base");
    g_autofree char *start = text_value(doc_get(base, "start"), COLUMN_TIME);
    if (start && doc_get(base, "start"))
        text_print_line(false, "The base is from %s. Its times are scaled to the same length.", start);
    if (!doc_length(changed))
        text_print_line(false, "No process or function changed by more than the noise of sampling.");
    text_print_table((const struct column[]){{"excess_text", "MORE", COLUMN_FIGURE},
                                             {"change_text", "CHANGE", COLUMN_FIGURE},
                                             {"base_ns", "BASE", COLUMN_DURATION},
                                             {"candidate_ns", "NOW", COLUMN_DURATION},
                                             {"host", "HOST", COLUMN_REMARK},
                                             {"comm", "PROCESS"},
                                             {"part", "FUNCTION", COLUMN_FUNCTION},
                                             {0}},
                     changed, 0);
}

const struct command compare_periods_command = {
    .name = "compare",
    .summary = "Which processes and functions took more or less CPU time in one period than in another",
    .example = "ringside compare --since 03:00 --until 03:20 --base-since 'yesterday 03:00'",
    .flags = (const struct flag[]){BASE_PERIOD_FLAGS, {0}},
    .selects = true,
    .symbolizes = true,
    .analyse = query_period_compare,
    .print_rows = print_changes,
    .notes_follow_rows = true,
    .ranked_by = (const char *const[]){"-significant", "-size_ns", NULL},
};
