/* The rows of `status`. */
#pragma once

#include "base/doc.h"

/* Appends a row to `rows`, and returns it borrowed. The remedy is null if the check is ok. */
json_object *status_row_add(json_object *rows, const char *check, bool ok, const char *remedy, const char *format, ...)
    G_GNUC_PRINTF(5, 6);
