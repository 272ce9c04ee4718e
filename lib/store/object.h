/* The object archive: what is needed to name a binary's addresses, kept under the binary's key in parts. */
#pragma once

#include "store/store.h"

/* Ends the name of a part's file while it is being written. */
#define OBJECT_SCRATCH_SUFFIX ".new"

/* A key is this many hex digits. */
enum {
    OBJECT_KEY_LENGTH = 32
};

enum object_part {
    OBJECT_SYMBOLS,
    OBJECT_JIT,
    /* From here on, details: they give way to names when the budget is short. */
    OBJECT_DEBUG,
    OBJECT_ALT_DEBUG,
    OBJECT_SPLIT_DEBUG,
    OBJECT_CODE,
    OBJECT_PART_COUNT,
};

/* The name of a part's file, relative to the store; NULL if `key` is no key. */
char *object_file_name(const char *key, enum object_part part);
char *object_scratch_name(const char *key, enum object_part part);

/* Takes apart the last component of such a name. Returns the key, or NULL. */
char *object_parse_file_name(const char *name, enum object_part *ret_part);

/* Appends a whole part to `out`. -ENOENT if the store does not have it, -EACCES if it is for other users, -EBADMSG if
 * it is damaged. */
int object_read(const struct store *store, const char *key, enum object_part part, struct bytes *out);
