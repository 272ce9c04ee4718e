/* The progress line on stderr. It appears after a second, and only on a terminal. Only one thread at a time may call
 * these functions. */
#pragma once

#include <stdbool.h>

#include "base/progress.h"

/* Starts the line, or changes its text, which must be a literal. Returns the progress counter; NULL if nothing will be
 * shown. */
struct progress *progress_line_show(const char *activity);

/* Erases the line. Call this before any output. */
void progress_line_hide(void);

/* Whether the line may stay while `fd` is written to: output to a pipe may reach the terminal as well. */
bool progress_line_can_overlap(int fd);
