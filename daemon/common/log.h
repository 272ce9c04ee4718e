/* The daemon's messages, a line each: in the journal, with their priority, if standard error leads there. */
#pragma once

#include <glib.h>
#include <syslog.h>

void log_line(int priority, const char *format, ...) G_GNUC_PRINTF(2, 3);
