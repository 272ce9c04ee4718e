/* ringside check. */
#include "query/inspect/check.h"
#include "base/units.h"
#include "cli/commands/commands.h"
#include "cli/render/text_output.h"

static void print_faults(const struct answer *answer, json_object *rows) {
    g_autofree char *files = format_count(doc_int(answer->doc, "files")),
                    *size = format_size((uint64_t)doc_int(answer->doc, "bytes"));
    text_print_line(true, "%s: %s files of %s were read", doc_string(answer->doc, "verdict") ?: "unknown", files, size);
    if (doc_length(rows))
        text_print_rows(answer, rows);
    if (doc_is(answer->doc, "verdict", "incomplete"))
        puts("That is expected if the daemon is running, was killed or ran out of disk space.");
}

static int exit_status(const struct answer *answer) {
    return doc_is(answer->doc, "verdict", "damaged") ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command check_command = {
    .name = "check",
    .summary = "Verify a store or a saved file, and list its damage",
    .example = "ringside check --store nightly.ringside",
    .analyse = query_check,
    .print_rows = print_faults,
    .exit_status = exit_status,
};
