/* The object archive: a binary's symbols, debug info and code, each in a file (a part) named by the binary's key. */
#pragma once

#include "store/store.h"

/* The suffix of a part's file while it is being written. */
#define OBJECT_SCRATCH_SUFFIX ".new"

/* A key is this many hex digits. */
enum {
    OBJECT_KEY_LENGTH = 32
};

enum object_part {
    OBJECT_SYMBOLS,
    OBJECT_JIT,
    /* Debug info and code, from here on, are evicted in favour of symbols when the budget is short. */
    OBJECT_DEBUG,
    OBJECT_ALT_DEBUG,
    OBJECT_SPLIT_DEBUG,
    OBJECT_CODE,
    OBJECT_PART_COUNT,
};

/* The name of a part's file, relative to the store; NULL if `key` is not a valid key. */
char *object_file_name(const char *key, enum object_part part);
char *object_scratch_name(const char *key, enum object_part part);

/* Parses the basename of such a file. Returns the key, or NULL. */
char *object_parse_file_name(const char *name, enum object_part *ret_part);

/* Appends a whole part to `out`. -ENOENT if the store does not have it, -EACCES if only other users may read it,
 * -EBADMSG if it is damaged. */
int object_read(const struct store *store, const char *key, enum object_part part, struct bytes *out);
