#include "daemon/common/log.h"

#include <stdio.h>
#include <unistd.h>

#include "base/text.h"

void log_line(int priority, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *printable = text_printable_vformat(format, arguments);
    va_end(arguments);
    if (g_log_writer_is_journald(STDERR_FILENO))
        fprintf(stderr, "<%d>%s\n", priority, printable);
    else
        fprintf(stderr, "ringsided: %s\n", printable);
}
