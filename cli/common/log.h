/* What the program itself has to tell the user, as opposed to an answer. */
#pragma once

#include <glib.h>

/* Prints a line on stderr, after the program's name. */
void log_message(const char *format, ...) G_GNUC_PRINTF(1, 2);
