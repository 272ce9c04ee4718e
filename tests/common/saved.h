/* For tests of `save`: a saved file answers as its store does. */
#pragma once

#include "programs.h"

/* Saves a selection of the store to saved_path(). */
#define SAVE(...) succeed(RINGSIDE("save", "-o", saved_path(), __VA_ARGS__))
const char *saved_path(void);

/* A query of the store and one of that file give the same rows, which are not none, and as many gaps. */
void expect_same_when_saved(const char *const *in_store, const char *const *in_file);

/* So do these queries of the last run, and those of the lines of its function "work". */
void expect_last_run_same_when_saved(const char *const *commands);
