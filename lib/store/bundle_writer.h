/* Writes bundles. */
#pragma once

#include "store/store.h"

/* The directory comes first, so the members wait in a temporary file until all their sizes are known. */
struct bundle_writer {
    json_object *members;
    int spool_fd;
    uint64_t size;
};

#define auto_bundle_writer __attribute__((cleanup(bundle_writer_clear)))

/* The writer must be cleared even if opening fails. */
int bundle_writer_open(struct bundle_writer *writer);
void bundle_writer_clear(struct bundle_writer *writer);

/* Add a member: from memory, or a store's file of that name. -ENOENT, with nothing added, if there is none. */
int bundle_writer_add(struct bundle_writer *writer, const char *name, const struct bytes *contents);
int bundle_writer_copy(struct bundle_writer *writer, const struct store *store, const char *name);

int bundle_writer_finish(const struct bundle_writer *writer, int out_fd);

/* Writes a whole store, which must not be changing, as a bundle to an empty file. */
int bundle_pack(const struct store *store, int out_fd);
