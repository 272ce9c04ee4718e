/* Bundles: a whole store in one file, which is a directory block followed by the store's files. */
#pragma once

#include "base/autoptr.h"
#include "base/doc.h"

#define BUNDLE_FORMAT "ringside bundle"

struct bundle;

/* Reads the directory. `fd` must outlive the result. -EBADMSG if the file does not start with one. */
int bundle_open(int fd, struct bundle **ret_bundle);

void bundle_free(struct bundle *bundle);

/* Whether the file is shorter than its directory says. False for NULL. */
bool bundle_is_cut_short(const struct bundle *bundle);

/* The sorted names in a folder of the bundle. "." is the top folder. */
GPtrArray *bundle_list_folder(const struct bundle *bundle, const char *folder);

/* Returns a memfd with a copy of a member, or of what a truncated file has of it. -ENOENT if there is no such
 * member. */
int bundle_open_member(const struct bundle *bundle, const char *name);
