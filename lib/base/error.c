#include "base/error.h"

void error_format(GError **error, int code, int cause, const char *format, ...) {
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_set_error(error, g_quark_from_static_string("ringside"), code, "%s%s%s", text, cause ? ": " : "",
                cause ? g_strerror(cause) : "");
}
