/* Messages on stderr, as opposed to answers. */
#pragma once

#include <glib.h>

/* Prints a line on stderr, after the program's name. */
void log_message(const char *format, ...) G_GNUC_PRINTF(1, 2);
