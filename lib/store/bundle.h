/* Bundles: a whole store in one file, which is a directory block followed by the store's files. */
#pragma once

#include "base/autoptr.h"
#include "base/doc.h"

#define BUNDLE_FORMAT "ringside bundle"

struct bundle;

/* Reads the directory. `fd` must outlive the result. -EBADMSG if the file does not start with one. */
int bundle_open(int fd, struct bundle **ret_bundle);

void bundle_free(struct bundle *bundle);

/* False for NULL. */
bool bundle_is_cut_short(const struct bundle *bundle);

/* The sorted names in one of its folders, or in "." for the top. */
GPtrArray *bundle_list_folder(const struct bundle *bundle, const char *folder);

/* A descriptor of a copy in memory of as much of a member as the file holds. -ENOENT if there is none. */
int bundle_open_member(const struct bundle *bundle, const char *name);
