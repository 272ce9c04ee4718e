/* Lays a table out in a width: it shortens names and paths, and leaves out the least telling columns. */
#pragma once

#include "cli/render/text_layout.h"
#include "query/answer/answer.h"

/* The printable text of each row, after that of the titles; none if there are no rows. `columns` ends with a NULL key,
 * and those without a title are not shown. If the last is a `detail`, it wraps, so its row has several lines. */
GStrv text_table_lines(const struct column *columns, json_object *rows, struct text_layout layout);

/* The titles of the columns that were left out since the last call; NULL if none. */
char *text_table_take_left_out(void);

/* Borrows names that shortened functions must differ from, until the next call. May be NULL. */
void text_table_set_hidden_functions(const GPtrArray *names);
