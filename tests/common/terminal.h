/* For tests of what a terminal shows: a shell in a tmux of the test's own, 80 by 24, in the scratch folder. */
#pragma once

#include "ssh_fixture.h"

/* Skips the test without tmux. In the shell, `ringside` is the built one, and its default store the test's. */
void terminal_start(void);

/* Runs a command of that tmux, and returns what it prints. */
const char *tmux(const char *const *arguments);

#define TMUX(...) tmux(ARGS(__VA_ARGS__))

/* Types a line. */
void terminal_type(const char *line);

/* Waits until the screen matches a regular expression, in which ^ and $ are for lines. Returns the screen. */
const char *terminal_await(const char *pattern);
