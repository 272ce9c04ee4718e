/* Rollup sets as files. A file is untrusted: every reference in a set that was decoded is valid. */
#pragma once

#include "rollup/rollup.h"
#include "store/store.h"

/* Appends the file's contents. -EFBIG if a reader would refuse them. */
int rollup_set_encode(const struct rollup_set *set, struct bytes *out);

/* Decodes a block's payload, with only the rollups that start from `from_ns` and before `to_ns`. -EBADMSG if it is
 * malformed or too large. */
int rollup_set_decode(struct span payload, int64_t from_ns, int64_t to_ns, struct rollup_set **ret_set);

/* The same for a store's file. -ENOENT if there is none. */
int rollup_set_read(const struct store *store, const char *name, int64_t from_ns, int64_t to_ns,
                    struct rollup_set **ret_set);

/* The same, but leaves out the tables from `end` on, which saves most of the time of a query of the profile. */
int rollup_set_read_tables(const struct store *store, const char *name, int64_t from_ns, int64_t to_ns,
                           enum table_kind end, struct rollup_set **ret_set);
