#include "log.h"

#include <stdio.h>

#include "base/text.h"

void log_line(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *printable = text_printable_vformat(format, arguments);
    va_end(arguments);
    fprintf(stderr, "ringsided: %s\n", printable);
}
