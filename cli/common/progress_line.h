/* The line on stderr that shows a command at work. It appears after a second, and only on a terminal. One thread at a
 * time may use it. */
#pragma once

#include <stdbool.h>

#include "base/progress.h"

/* Starts the line, or changes its words, which must be a literal. Returns where to count the work; NULL if nothing
 * will be shown. */
struct progress *progress_line_show(const char *doing);

/* Erases it. This must come before any output. */
void progress_line_hide(void);

/* Whether the line may stay while `fd` is written to: what goes down a pipe may reach the terminal as well. */
bool progress_line_suits(int fd);
