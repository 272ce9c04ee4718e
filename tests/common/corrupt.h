/* For tests of damage: the ways in which a store's files are harmed. */
#pragma once

#include "programs.h"

enum harm {
    HARM_FLIP,
    HARM_ZERO,
    HARM_TRUNCATE,
    HARM_DELETE,
    HARM_COUNT
};

/* The first of the store's files that match a pattern. */
const char *first_file(const char *pattern);

/* Returns whether anything changed. */
bool do_harm(const char *path, enum harm harm, off_t offset);

/* The answer of `check`, whatever its verdict. */
json_object *check_store(void);
