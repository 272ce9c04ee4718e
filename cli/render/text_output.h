/* The pieces of text output: values, tables, and the lines above and below them. */
#pragma once

#include <stdio.h>

#include "query/answer/answer.h"

/* Formats a value for display, safe to print; "-" for null. */
char *text_value(json_object *value, enum column_kind kind);

/* Prints the columns that have a title. `columns` ends with a NULL key. `indent` is in spaces. */
void text_print_table(const struct column *columns, json_object *rows, int indent);

/* The lines of such a table, with the titles first; none if there are no rows. */
GStrv text_table_lines(const struct column *columns, json_object *rows);

/* Whether stdout may have bold text. */
bool text_uses_colour(void);

/* Prints rows under the answer's own columns, or that there are none. */
void text_print_rows(const struct answer *answer, json_object *rows);

/* Prints a line with control characters escaped, in bold on a terminal if `strong`. */
void text_print_line(bool strong, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Prints the answer's run, window and sample count. */
void text_print_heading(const struct answer *answer);

/* Prints the quality notes, if any. */
void text_print_quality(const struct answer *answer, FILE *stream);
