/* ringside contention. */
#include <inttypes.h>

#include "command.h"
#include "query/analyses.h"
#include "text.h"

static void print_line(json_object *line) {
    g_autofree char *share = text_value(doc_get(line, "share"), COLUMN_SHARE);
    g_autofree char *time = text_value(doc_get(line, "stall_ns"), COLUMN_DURATION);
    g_autofree char *place = g_strconcat(doc_string(line, "mapping"), "+", doc_string(line, "mapping_offset"), NULL);
    text_print_line(true, "%s sharing of %s, at %s: %s of CPU time (%s) is at its accesses", doc_string(line, "kind"),
                    doc_string(line, "symbol") ?: place, doc_string(line, "address"), share, time);
    static const struct column columns[] = {
        {"offset", "OFFSET", COLUMN_ID},       {"size", "SIZE", COLUMN_ID},    {"write", "WRITE"},
        {"samples", "SAMPLES", COLUMN_COUNT},  {"tids", "THREADS", COLUMN_ID}, {"cpus", "CPUS", COLUMN_ID},
        {"symbol", "VARIABLE", COLUMN_REMARK}, {"function", "FUNCTION"},       {0}};
    text_print_table(columns, doc_get(line, "accesses"), 2);
}

static void print_lines(const struct answer *answer, json_object *rows) {
    for (size_t i = 0; i < doc_length(rows); i++)
        print_line(doc_at(rows, i));
    if (doc_length(rows) == 0)
        puts(doc_int(answer->quality, "samples") ? "No contended line was found."
                                                 : "There are no samples to judge by.");
}

const struct command contention_command = {
    .name = "contention",
    .summary = "Cache lines that threads on different cores fight over",
    .example = "ringside contention --run last",
    .selects = true,
    .names_code = true,
    .analyse = query_contention,
    .print_rows = print_lines,
};
