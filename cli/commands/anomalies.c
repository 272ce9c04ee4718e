/* ringside anomalies. */
#include "anomalies/anomalies.h"
#include "cli/commands/commands.h"
#include "cli/render/text_output.h"

static void print_command(json_object *row) {
    text_print_command(4, doc_string(row, "command"));
}

static void print_anomalies(const struct answer *answer, json_object *rows) {
    if (!doc_length(rows)) {
        bool lacks_norm = doc_get(answer->quality, "has_norm") && !doc_bool(answer->quality, "has_norm");
        puts(lacks_norm ? "There is too little history to tell." : "Nothing left its norm.");
        return;
    }
    text_print_rows_with(answer, rows, print_command);
}

const struct command anomalies_command = {
    .name = "anomalies",
    .summary = "When the host or a process left its norm, worst first",
    .example = "ringside anomalies --since '12h ago'",
    .selects = true,
    .symbolizes = true,
    .analyse = query_anomalies,
    .print_rows = print_anomalies,
    .notes_follow_rows = true,
    .ranked_by = (const char *const[]){"-excess_ns", NULL},
};
