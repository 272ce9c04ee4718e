/* A store's folder: recognising it, creating it, locking it, and the names of the files in it. */
#pragma once

#include "base/autoptr.h"
#include "base/bytes.h"
#include "base/idset.h"
#include "store/record.h"

#define STORE_SYSTEM_PATH "/var/lib/ringside"
#define STORE_OBJECTS "objects"
#define STORE_RUNS "runs"
#define STORE_SOCKET "control.sock"

enum {
    STORE_VERSION = 1,
    STORE_FILE_MODE = 0640,
    STORE_FOLDER_MODE = 0750
};

struct store {
    char *path;
    int fd;
    int lock_fd;       /* held by the one writer; else -1 */
    uint64_t max_size; /* the budget of its latest writer; 0 in a new store */
};

/* Opens an existing store for reading. -ENOENT if nothing is there yet, -EMEDIUMTYPE if something else is. */
int store_open(const char *path, struct store **ret_store, GError **error);

/* Opens a store as its only writer, making one of an absent or empty folder. -EBUSY if it has a writer.
 * A folder that holds anything else is refused and left as it was. */
int store_open_for_writing(const char *path, struct store **ret_store, GError **error);

void store_free(struct store *store);
DEFINE_AUTOPTR(store, store_free);

/* Records the budget, so that a later writer that was given none does not shrink the store. */
int store_set_max_size(struct store *store, uint64_t max_size, GError **error);

/* Creates a file that must not exist. Returns its descriptor. */
int store_create_file(const struct store *store, const char *name);

/* Puts a small file in place in one step. */
int store_replace_file(const struct store *store, const char *name, const struct bytes *contents);

/* Makes a folder in the store, unless it is there. */
int store_make_folder(const struct store *store, const char *name);

/* The CPUs that have a shard. */
struct idset *store_list_shards(const struct store *store);

/* Names relative to the store. */
char *store_shard_name(uint32_t cpu);
char *store_segment_name(uint32_t cpu, enum ring_kind ring, uint64_t generation);
char *store_run_name(uint32_t run);

/* Takes apart the last component of such a name. False if it is not one. */
bool store_parse_segment_name(const char *name, enum ring_kind *ret_ring, uint64_t *ret_generation);
bool store_parse_run_name(const char *name, uint32_t *ret_run);

/* The number between `prefix` and `suffix` in a name, or -1. */
int64_t store_number_in_name(const char *name, const char *prefix, const char *suffix);
