#include "cli/render/quickfix.h"

#include <inttypes.h>

#include "base/text.h"
#include "cli/common/log.h"
#include "cli/render/text_output.h"

/* Editors also parse a location from `"file" 12`, `file(12):` and `file|12|`, anywhere in a row. */
static char *as_plain_text(const char *name) {
    g_autofree char *printable = text_printable(name);
    GString *plain = g_string_new(NULL);
    for (const char *p = printable; *p; p++) {
        bool follows_number = p - printable >= 2 && p[-1] == ')' && g_ascii_isdigit(p[-2]);
        if (*p == '"' || (strchr(":|", *p) && g_ascii_isdigit(p[1])) || (*p == ':' && follows_number))
            g_string_append_printf(plain, "\\x%02x", *p);
        else
            g_string_append_c(plain, *p);
    }
    return g_string_free(plain, FALSE);
}

static void print_row(json_object *row) {
    static const char *const details[][2] = {{"tid", "thread"}, {"pid", "process"}, {"comm", "named"},
                                             {"cpu", "CPU"},    {"host", "host"},   {"role", "role"}};
    g_autofree char *share = text_value(doc_get(row, "share"), COLUMN_SHARE),
                    *time = text_value(doc_get(row, "self_ns"), COLUMN_DURATION);
    g_autoptr(GString) message = g_string_new(NULL);
    g_string_printf(message, "%s (%s, %" PRId64 " samples) in %s", share, time, doc_int(row, "samples"),
                    doc_string(row, "function") ?: "-");
    for (size_t i = 0; i < G_N_ELEMENTS(details); i++)
        if (doc_get(row, details[i][0]))
            g_string_append_printf(message, ", %s %s", details[i][1],
                                   json_object_get_string(doc_get(row, details[i][0])));
    g_autofree char *file = as_plain_text(doc_string(row, "file")), *text = as_plain_text(message->str);
    printf("%s:%" PRId64 ": %s\n", file, doc_int(row, "line"), text);
}

void quickfix_print(const struct answer *answer, uint64_t limit) {
    uint64_t printed = 0, without_line = 0;
    for (size_t i = 0; i < doc_length(answer->rows); i++) {
        json_object *row = doc_at(answer->rows, i);
        if (!doc_string(row, "file") || doc_int(row, "line") <= 0)
            without_line += (uint64_t)doc_int(row, "samples");
        else if (doc_int(row, "samples") && printed++ < limit)
            print_row(row);
    }
    text_print_quality(answer, stderr);
    if (without_line)
        log_message("samples without a source line, which are left out: %" PRIu64, without_line);
}
