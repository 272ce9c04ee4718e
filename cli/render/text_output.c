#include "cli/render/text_output.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/text.h"
#include "base/text_width.h"
#include "base/units.h"
#include "cli/render/text_table.h"
#include "query/answer/quality_text.h"

bool text_uses_colour(void) {
    const char *no_color = g_getenv("NO_COLOR");
    return isatty(STDOUT_FILENO) && !(no_color && *no_color) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

static void put_line(bool strong, int indent, const char *printable) {
    printf(strong && text_uses_colour() ? "\033[1m%*s%s\033[0m\n" : "%*s%s\n", indent, "", printable);
}

static void print_table(const struct column *columns, json_object *rows, int indent, row_printer *print_below) {
    struct text_layout layout = text_layout_of(stdout);
    layout.width -= indent;
    g_auto(GStrv) lines = text_table_lines(columns, rows, layout);
    for (size_t i = 0; lines[i]; i++) {
        put_line(i == 0, indent, lines[i]);
        if (i > 0 && print_below)
            print_below(doc_at(rows, i - 1));
    }
}

void text_print_table(const struct column *columns, json_object *rows, int indent) {
    print_table(columns, rows, indent, NULL);
}

void text_print_rows_with(const struct answer *answer, json_object *rows, row_printer *print_below) {
    print_table((const struct column *)answer->columns->data, rows, 0, print_below);
}

void text_print_rows(const struct answer *answer, json_object *rows) {
    if (doc_length(rows))
        text_print_table((const struct column *)answer->columns->data, rows, 0);
    else
        puts("Nothing to show.");
}

void text_print_line(bool strong, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *printable = text_printable_vformat(format, arguments);
    va_end(arguments);
    g_autofree char *wrapped = text_layout_wrap(text_layout_of(stdout), printable, -1);
    put_line(strong, 0, wrapped);
}

void text_print_cut(bool strong, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *printable = text_printable_vformat(format, arguments);
    va_end(arguments);
    struct text_layout layout = text_layout_of(stdout);
    g_autofree char *shortened = text_layout_shorten(layout, printable);
    g_autofree char *cut = text_cut_end(shortened, layout.is_strict ? layout.width : INT_MAX);
    put_line(strong, 0, cut);
}

void text_print_command(int indent, const char *command) {
    g_autofree char *printable = text_printable(command ?: "");
    put_line(false, indent, printable);
}

void text_print_heading(const struct answer *answer) {
    json_object *window = answer->window, *samples = doc_get(answer->quality, "samples");
    if (!doc_get(window, "duration_ns"))
        return;
    g_autoptr(GString) line = g_string_new(NULL);
    if (doc_get(window, "run"))
        g_string_printf(line, "Run %" PRId64 " (%s): ", doc_int(window, "run"), doc_string(window, "run_name") ?: "");
    g_autofree char *length = format_duration(doc_int(window, "duration_ns"));
    g_autofree char *start = text_value(doc_get(window, "start"), COLUMN_TIME),
                    *count = text_value(samples, COLUMN_COUNT);
    g_string_append_printf(line, "%s from %s", length, start);
    g_autofree char *selected = text_value(doc_get(window, "selected_ns"), COLUMN_DURATION);
    if (doc_get(window, "selected_ns"))
        g_string_append_printf(line, ", of which %s are selected", selected);
    if (samples && doc_string(answer->quality, "sample_event"))
        g_string_append_printf(line, "; %s samples of %s", count, doc_string(answer->quality, "sample_event"));
    text_print_line(false, "%s", line->str);
}

void text_print_quality(const struct answer *answer, FILE *stream) {
    g_autoptr(GPtrArray) notes = quality_text_lines(answer->quality);
    fflush(stdout);
    for (unsigned i = 0; i < notes->len; i++) {
        g_autofree char *note = g_strconcat("note: ", notes->pdata[i], NULL);
        g_autofree char *wrapped = text_layout_wrap(text_layout_of(stream), note, -1);
        fprintf(stream, "%s\n", wrapped);
    }
}
