/* The answers that the stores of earlier releases, in tests/stores, must keep giving. */
#pragma once

#include "programs.h"

#define OLD_STORES PROGRAM_SOURCES "/../stores/v1"

/* Asks the store at `path` what was asked of the one called `name`; with `only_runs`, what names a run. Returns the
 * number of queries. */
size_t expect_old_answers(const char *name, const char *path, bool only_runs);
