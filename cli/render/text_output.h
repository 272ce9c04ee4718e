/* The pieces of text output: tables, and the lines above and below them. */
#pragma once

#include <stdio.h>

#include "cli/render/text_value.h"

/* Prints the columns that have a title. `columns` ends with a NULL key. `indent` is in spaces. */
void text_print_table(const struct column *columns, json_object *rows, int indent);

/* Whether stdout may have bold text. */
bool text_uses_colour(void);

/* Prints rows under the answer's own columns, or that there are none. */
void text_print_rows(const struct answer *answer, json_object *rows);

/* The same, with more lines below each row, and nothing if there are none. */
typedef void row_printer(json_object *row);
void text_print_rows_with(const struct answer *answer, json_object *rows, row_printer *print_below);

/* Prints a sentence as text_layout_wrap does, with control characters escaped, in bold on a terminal if `strong`. */
void text_print_line(bool strong, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The same for a line of a listing or a drawing, which is cut rather than wrapped. */
void text_print_cut(bool strong, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Prints a command that is meant for copying, on one line however long. */
void text_print_command(int indent, const char *command);

/* Prints the answer's run, window and sample count. */
void text_print_heading(const struct answer *answer);

/* Prints the quality notes, if any. */
void text_print_quality(const struct answer *answer, FILE *stream);
