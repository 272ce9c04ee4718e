#include "host/status_row.h"

json_object *status_row_add(json_object *rows, const char *check, bool ok, const char *remedy, const char *format,
                            ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *detail = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    json_object *row = doc_append_map(rows);
    doc_set_string(row, "check", check);
    doc_set_bool(row, "ok", ok);
    doc_set_string(row, "detail", detail);
    doc_set_string(row, "remedy", ok ? NULL : remedy);
    return row;
}
