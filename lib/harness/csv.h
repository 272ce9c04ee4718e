/* Rows of CSV (RFC 4180) whose lines end in a line feed. */
#pragma once

#include <glib.h>

/* Consumes one row, of at least one field, from *text. An error lacks its subject, so the caller must prefix "row N ".
 */
int csv_take_row(const char **text, char separator, GStrv *ret_fields, GError **error);
