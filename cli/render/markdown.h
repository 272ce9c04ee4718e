/* Lines and tables as Markdown. Whatever the data holds stays text: no markup, HTML, link or mention comes of it. */
#pragma once

#include "query/answer/answer.h"

/* As text_print_line. A strong line is a heading, and an indented one an item of a list. */
void markdown_print_line(bool strong, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* As text_print_table. */
void markdown_print_table(const struct column *columns, json_object *rows, int indent);

/* Prints what was lost, missing or in doubt as a list. */
void markdown_print_quality(const struct answer *answer);
