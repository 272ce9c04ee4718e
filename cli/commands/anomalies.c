/* ringside anomalies. */
#include "anomalies/anomalies.h"
#include "cli/commands/commands.h"
#include "cli/render/text_output.h"

static void print_anomalies(const struct answer *answer, json_object *rows) {
    if (!doc_length(rows)) {
        bool lacks_norm = doc_get(answer->quality, "has_norm") && !doc_bool(answer->quality, "has_norm");
        puts(lacks_norm ? "There is too little history to tell." : "Nothing left its norm.");
        return;
    }
    g_auto(GStrv) lines = text_table_lines((const struct column *)answer->columns->data, rows);
    for (size_t i = 0; lines[i]; i++) {
        text_print_line(i == 0, "%s", lines[i]);
        if (i > 0)
            text_print_line(false, "    %s", doc_string(doc_at(rows, i - 1), "command") ?: "");
    }
}

const struct command anomalies_command = {
    .name = "anomalies",
    .summary = "When the host or a process left its norm, worst first",
    .example = "ringside anomalies --since '12h ago'",
    .selects = true,
    .symbolizes = true,
    .analyse = query_anomalies,
    .print_rows = print_anomalies,
    .ranked_by = (const char *const[]){"-excess_ns", NULL},
};
