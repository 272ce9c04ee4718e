/* Lines and tables as Markdown. Data is escaped, so that it cannot become markup, HTML, a link or a mention. */
#pragma once

#include "query/answer/answer.h"

/* As text_print_line. A strong line is a heading, and an indented one an item of a list. */
void markdown_print_line(bool strong, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* As text_print_table. */
void markdown_print_table(const struct column *columns, json_object *rows, int indent);

/* Prints the quality notes as a list. */
void markdown_print_quality(const struct answer *answer);
