/* The object archive: what is needed to name a binary's addresses, kept under the binary's key in parts. */
#pragma once

#include "store/store.h"

struct retention;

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

/* Writes one part in chunks, each charged to the budget before it reaches the disk. Usable from any thread. */
struct object_writer;

/* `readers` is NULL for all who can read the store, or else two users. -ENOENT if no segment refers to the object any
 * more. */
int object_writer_new(const struct store *store, struct retention *retention, const char *key, enum object_part part,
                      const uid_t *readers, struct object_writer **ret_writer);

/* -ENOSPC if the budget cannot hold it. */
int object_writer_append(struct object_writer *writer, const void *data, size_t size);

/* Makes the part visible to readers, in place of an older one. */
int object_writer_commit(struct object_writer *writer);

/* Removes what was not committed. */
void object_writer_free(struct object_writer *writer);
DEFINE_AUTOPTR(object_writer, object_writer_free);

/* Writes a whole part from memory. */
int object_write(const struct store *store, struct retention *retention, const char *key, enum object_part part,
                 const uid_t *readers, const struct bytes *contents);
