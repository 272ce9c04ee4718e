/* Rows of CSV (RFC 4180) whose lines end in a line feed. */
#pragma once

#include <glib.h>

/* Takes one row, of at least one field, off the front of *text. An error is a clause about the row. */
int csv_take_row(const char **text, char separator, GStrv *ret_fields, GError **error);
