/* Bundles: a whole store in one file, which is a directory block followed by the store's files. */
#pragma once

#include "base/autoptr.h"
#include "base/doc.h"

struct store;
struct bundle;

/* The directory comes first, so the members wait in a temporary file until all their sizes are known. */
struct bundle_writer {
    json_object *members;
    int spool_fd;
    uint64_t size;
};

#define auto_bundle_writer __attribute__((cleanup(bundle_writer_clear)))

/* The writer must be cleared either way. */
int bundle_writer_open(struct bundle_writer *writer);
void bundle_writer_clear(struct bundle_writer *writer);

/* Add a member: from memory, or a store's file of that name. -ENOENT, with nothing added, if there is none. */
int bundle_writer_add(struct bundle_writer *writer, const char *name, const struct bytes *contents);
int bundle_writer_copy(struct bundle_writer *writer, const struct store *store, const char *name);

int bundle_writer_finish(const struct bundle_writer *writer, int out_fd);

/* Appends the bundle of a store that nobody is writing to an empty file. */
int bundle_pack(const struct store *store, int out_fd);

/* Reads the directory. `fd` must outlive the result. -EBADMSG if the file does not start with one. */
int bundle_open(int fd, struct bundle **ret_bundle);

void bundle_free(struct bundle *bundle);

/* False for NULL. */
bool bundle_is_cut_short(const struct bundle *bundle);

/* The sorted names in one of its folders, or in "." for the top. */
GPtrArray *bundle_list_folder(const struct bundle *bundle, const char *folder);

/* A descriptor of a copy in memory of as much of a member as the file holds. -ENOENT if there is none. */
int bundle_open_member(const struct bundle *bundle, const char *name);
