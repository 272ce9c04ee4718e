#include "cli/render/text_output.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/idset.h"
#include "base/text.h"
#include "base/units.h"
#include "query/answer/quality_text.h"

enum {
    LIST_ITEMS_SHOWN = 8
};

bool text_uses_colour(void) {
    const char *no_color = g_getenv("NO_COLOR");
    return isatty(STDOUT_FILENO) && !(no_color && *no_color) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

G_GNUC_PRINTF(1, 2) static char *printable_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *printable = text_printable_vformat(format, arguments);
    va_end(arguments);
    return printable;
}

static char *format_list(json_object *list, enum column_kind kind) {
    g_autoptr(idset) ids = idset_new();
    g_autoptr(GPtrArray) items = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < doc_length(list); i++) {
        if (kind == COLUMN_ID)
            idset_add(ids, (uint32_t)json_object_get_int64(doc_at(list, i)));
        else
            g_ptr_array_add(items, text_value(doc_at(list, i), kind));
    }
    if (kind != COLUMN_TEXT)
        return doc_length(list) == 0 ? g_strdup("-")
               : kind == COLUMN_ID   ? idset_format_briefly(ids)
                                     : text_join_some(items, LIST_ITEMS_SHOWN);
    g_ptr_array_add(items, NULL);
    return g_strjoinv(" ", (char **)items->pdata);
}

static char *format_map(json_object *map) {
    g_autoptr(GString) text = g_string_new(NULL);
    json_object_object_foreach (map, key, value)
        g_string_append_printf(text, "%s%s=%s", text->len ? " " : "", key, json_object_get_string(value) ?: "");
    return text_printable(text->str);
}

static char *format_time(const char *rfc3339) {
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(rfc3339, NULL);
    return time ? clock_format_local(g_date_time_to_unix(time) * NS_PER_S) : text_printable(rfc3339);
}

char *text_value(json_object *value, enum column_kind kind) {
    if (!value)
        return g_strdup("-");
    if (json_object_is_type(value, json_type_array))
        return format_list(value, kind);
    if (json_object_is_type(value, json_type_object))
        return format_map(value);
    if (json_object_is_type(value, json_type_boolean))
        return g_strdup(json_object_get_boolean(value) ? "yes" : "no");
    switch (kind) {
    case COLUMN_COUNT:
        return format_count(json_object_get_int64(value));
    case COLUMN_DURATION:
        return format_duration(json_object_get_int64(value));
    case COLUMN_SHARE:
        return g_strdup_printf("%.1f%%", 100 * json_object_get_double(value));
    case COLUMN_REAL:
        return g_strdup_printf("%.2f", json_object_get_double(value));
    case COLUMN_RATIO:
        return g_strdup_printf(ABS(json_object_get_double(value)) < 1e5 ? "%.6g" : "%.0f",
                               json_object_get_double(value));
    case COLUMN_TIME:
        return format_time(json_object_get_string(value));
    default:
        return text_printable(json_object_get_string(value));
    }
}

static char *format_cell(json_object *row, const struct column *column) {
    json_object *value = doc_get(row, column->key);
    if (!value && column->kind == COLUMN_REMARK)
        return g_strdup("");
    if (value && column->kind == COLUMN_SOURCE)
        return printable_format("%s:%" PRId64, json_object_get_string(value), doc_int(row, "line"));
    if (value && column->kind == COLUMN_FUNCTION)
        return printable_format("%s%s", json_object_get_string(value), doc_bool(row, "inlined") ? " (inlined)" : "");
    if (value && column->kind == COLUMN_RATIO && doc_is(row, "unit", "ns")) {
        double ns = json_object_get_double(value);
        return ns < NS_PER_US ? g_strdup_printf("%.3g ns", ns) : format_duration(json_object_get_int64(value));
    }
    bool is_time = column->kind == COLUMN_COUNT && doc_is(row, "unit", "ns");
    return text_value(value, is_time ? COLUMN_DURATION : column->kind);
}

static bool is_shown(const struct column *column, json_object *rows) {
    for (size_t i = 0; column->title && i < doc_length(rows); i++)
        if ((column->kind != COLUMN_REMARK && column->kind != COLUMN_RATIO) || doc_get(doc_at(rows, i), column->key))
            return true;
    return false;
}

static int width_of(const char *text) {
    int width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += g_unichar_iszerowidth(g_utf8_get_char(text)) ? 0 : g_unichar_iswide(g_utf8_get_char(text)) ? 2 : 1;
    return width;
}

/* Numbers are aligned at the right. The first line has the titles. */
static void append_column(GPtrArray *lines, const struct column *column, json_object *rows, bool is_first) {
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    int width = 0;
    for (unsigned i = 0; i < lines->len; i++) {
        g_ptr_array_add(cells, i ? format_cell(doc_at(rows, i - 1), column) : text_printable(column->title));
        width = MAX(width, width_of(cells->pdata[i]));
    }
    for (unsigned i = 0; i < lines->len; i++) {
        int padding = width - width_of(cells->pdata[i]), before = column->kind < COLUMN_ID ? 0 : padding;
        g_string_append_printf(lines->pdata[i], "%*s%s%*s", before + (is_first ? 0 : 2), "", (char *)cells->pdata[i],
                               padding - before, "");
    }
}

GStrv text_table_lines(const struct column *columns, json_object *rows) {
    g_autoptr(GPtrArray) lines = g_ptr_array_new();
    for (size_t i = 0; doc_length(rows) && i <= doc_length(rows); i++)
        g_ptr_array_add(lines, g_string_new(NULL));
    bool is_first = true;
    for (const struct column *column = columns; column->key; column++) {
        if (is_shown(column, rows)) {
            append_column(lines, column, rows, is_first);
            is_first = false;
        }
    }
    GStrv texts = g_new0(char *, lines->len + 1);
    for (unsigned i = 0; i < lines->len; i++)
        texts[i] = g_strchomp(g_string_free(lines->pdata[i], FALSE));
    return texts;
}

void text_print_table(const struct column *columns, json_object *rows, int indent) {
    g_auto(GStrv) lines = text_table_lines(columns, rows);
    for (char **line = lines; *line; line++)
        text_print_line(line == lines, "%*s%s", indent, "", *line);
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
    printf(strong && text_uses_colour() ? "\033[1m%s\033[0m\n" : "%s\n", printable);
}

void text_print_heading(const struct answer *answer) {
    json_object *window = answer->window, *samples = doc_get(answer->quality, "samples");
    if (!doc_get(window, "duration_ns"))
        return;
    g_autoptr(GString) line = g_string_new(NULL);
    if (doc_get(window, "run"))
        g_string_printf(line, "Run %" PRId64 " (%s): ", doc_int(window, "run"), doc_string(window, "run_name") ?: "");
    g_autofree char *length = format_duration(doc_int(window, "duration_ns"));
    g_autofree char *start = format_time(doc_string(window, "start")), *count = text_value(samples, COLUMN_COUNT);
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
    for (unsigned i = 0; i < notes->len; i++)
        fprintf(stream, "note: %s\n", (const char *)notes->pdata[i]);
}
