#include "cli/common/log.h"

#include <stdio.h>

#include "base/text.h"
#include "cli/common/progress_line.h"

void log_message(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *printable = text_printable_vformat(format, arguments);
    va_end(arguments);
    progress_line_hide();
    fprintf(stderr, "ringside: %s\n", printable);
}
