/* Writes a part of an object in chunks, charging each to the budget before it is written. Usable from any thread. */
#pragma once

#include "store/object.h"
#include "writer/retention.h"

struct object_writer;

/* `readers` is the two users who may read the part, or NULL for everyone who can read the store. -ENOENT if no segment
 * refers to the object any more. */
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
