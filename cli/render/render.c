#include "cli/render/render.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/common/progress_line.h"
#include "cli/render/quickfix.h"
#include "cli/render/text_output.h"
#include "cli/render/text_table.h"
#include "query/answer/subject_notes.h"

enum {
    TEXT_ROWS = 25
};

int output_parse(const struct options *options, struct output *ret_output, GError **error) {
    const struct output_options *flags = &options->output;
    if (flags->json && flags->csv)
        return error_set(error, ERROR_USAGE, "--json and --csv exclude each other");
    enum output_format format = flags->json       ? OUTPUT_JSON
                                : flags->csv      ? OUTPUT_CSV
                                : flags->quickfix ? OUTPUT_QUICKFIX
                                                  : OUTPUT_TEXT;
    *ret_output = (struct output){format, flags->limit ?: UINT64_MAX,
                                  command_flag(options->command, "limit") && options_have(options, "limit")};
    return 0;
}

uint64_t output_row_limit(struct output output, const struct command *command) {
    return output.format == OUTPUT_TEXT && !output.limit_given && !command->shows_all ? TEXT_ROWS : output.limit;
}

char *render_json(json_object *value) {
    g_autofree char *valid = doc_to_json(value);
    return g_strconcat(valid, "\n", NULL);
}

static void print_json(json_object *value) {
    g_autofree char *line = render_json(value);
    fputs(line, stdout);
}

static void print_csv_field(json_object *value) {
    if (!value)
        return;
    bool is_text = json_object_is_type(value, json_type_string);
    g_autofree char *json = is_text ? NULL : doc_to_json(value);
    g_auto(GStrv) lines = g_strsplit(json ?: json_object_get_string(value), "\n", -1);
    g_autoptr(GString) field = g_string_new(NULL);
    for (char **line = lines; *line; line++) {
        g_autofree char *printable = text_printable(*line);
        g_string_append_printf(field, "%s%s", line == lines ? "" : "\n", printable);
    }
    /* A spreadsheet would run it as a formula. */
    if (is_text && field->len && strchr("=+-@", field->str[0]))
        g_string_prepend_c(field, '\'');
    bool quoted = strpbrk(field->str, "\",\n");
    g_string_replace(field, "\"", "\"\"", 0);
    printf(quoted ? "\"%s\"" : "%s", field->str);
}

/* Prints the header if there is no row. */
static void print_csv_line(const GArray *columns, json_object *row) {
    for (unsigned i = 0; i < columns->len; i++) {
        const char *key = g_array_index(columns, struct column, i).key;
        if (row)
            print_csv_field(doc_get(row, key));
        else
            fputs(key, stdout);
        putchar(i + 1 < columns->len ? ',' : '\n');
    }
}

static void render_stream(struct answer *answer, struct output output, const struct command *command) {
    g_autoptr(json_object) head = json_object_new_object();
    doc_set(head, "window", json_object_get(answer->window));
    DOC_SHARE_PRESENT(head, answer->doc, "hosts");
    if (output.format == OUTPUT_JSON)
        print_json(head);
    else if (output.format == OUTPUT_CSV)
        print_csv_line(answer->columns, NULL);
    else
        text_print_heading(answer);
    for (uint64_t count = 0; !ferror(stdout); count++) {
        g_autoptr(json_object) row = answer->stream->next(answer->stream);
        if (row && count == output.limit && output.format == OUTPUT_TEXT)
            puts("More rows are left out; --limit 0 shows all.");
        if (row && count == output.limit)
            answer->stream->skip_rest(answer->stream);
        if (!row || count == output.limit)
            break;
        if (output.format == OUTPUT_JSON)
            print_json(row);
        else if (output.format == OUTPUT_CSV)
            print_csv_line(answer->columns, row);
        else
            command->print_rows(answer, row);
    }
    progress_line_hide();
    text_print_quality(answer, output.format == OUTPUT_TEXT ? stdout : stderr);
}

static void render_text(struct answer *answer, const struct command *command, size_t left_out) {
    text_layout_learn_names(answer->doc);
    text_print_heading(answer);
    text_table_set_hidden_functions(answer->hidden_functions);
    if (command->print_rows)
        command->print_rows(answer, answer->rows);
    else
        text_print_rows(answer, answer->rows);
    text_table_set_hidden_functions(NULL);
    if (left_out)
        text_print_line(false, "%zu more %s left out; --limit 0 shows all.", left_out,
                        left_out == 1 ? "row is" : "rows are");
    g_autofree char *titles = text_table_take_left_out();
    if (titles)
        text_print_line(false, "No room for %s; see --full-names.", titles);
    if (command->notes_follow_rows)
        subject_notes_drop_unshown(answer);
    text_print_quality(answer, stdout);
}

void render(struct answer *answer, struct output output, const struct command *command) {
    if (!answer->stream || !progress_line_can_overlap(fileno(stdout)))
        progress_line_hide();
    if (output.format == OUTPUT_QUICKFIX) {
        quickfix_print(answer, output.limit);
        return;
    }
    if (answer->stream) {
        render_stream(answer, output, command);
        return;
    }
    size_t count = doc_length(answer->rows);
    uint64_t limit = output_row_limit(output, command);
    size_t left_out = count > limit ? count - limit : 0;
    if (left_out)
        json_object_array_del_idx(answer->rows, limit, left_out);
    left_out += answer->rows_left_out;
    if (output.format == OUTPUT_JSON) {
        print_json(answer->doc);
    } else if (output.format == OUTPUT_CSV) {
        print_csv_line(answer->columns, NULL);
        for (size_t i = 0; i < doc_length(answer->rows); i++)
            print_csv_line(answer->columns, doc_at(answer->rows, i));
        text_print_quality(answer, stderr);
    } else {
        render_text(answer, command, left_out);
    }
}
