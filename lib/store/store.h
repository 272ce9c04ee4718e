/* A store's folder: recognising it, creating it, locking it, and the names of the files in it. */
#pragma once

#include "base/autoptr.h"
#include "base/bytes.h"
#include "base/idset.h"
#include "format/block.h"
#include "format/record.h"
#include "store/syncer.h"

#include <sys/types.h>

#define STORE_SYSTEM_PATH "/var/lib/ringside"
#define STORE_MARKER "ringside.store"
#define STORE_OBJECTS "objects"
#define STORE_RUNS "runs"
#define STORE_ROLLUPS "rollups"
#define STORE_RUN_INDEX "ringside.runs"
#define STORE_LOCK "ringside.lock"
#define STORE_SOCKET "control.sock"
#define STORE_REFERENCES_SUFFIX ".refs"
#define STORE_BUNDLE_SUFFIX ".bundle"
#define STORE_SUMMARY_SUFFIX ".summary"
#define STORE_KEPT_SUFFIX ".kept"
#define STORE_DEFAULT_MAX_SIZE (UINT64_C(2) << 30)

enum {
    STORE_VERSION = 1,
    STORE_FILE_MODE = 0640,
    STORE_FOLDER_MODE = 0750
};

struct store {
    char *path;
    int fd;
    struct bundle *bundle;     /* if `fd` is a file and not a folder */
    int lock_fd;               /* held by the one writer; else -1 */
    struct syncer *syncer;     /* NULL for a reader */
    uint64_t max_size;         /* the budget that the latest writer set; 0 in a new store */
    bool lacks_marker;         /* the marker is damaged or missing; the store was recognised by its segments */
    json_object *saved;        /* in a file that `save` wrote: the flags that selected it; else NULL */
    GHashTable *segment_cache; /* borrowed; or NULL. See store/segment.h */
};

/* Opens a store or a bundle for reading. -ENOENT if nothing is there yet, -EMEDIUMTYPE if something else is. */
int store_open(const char *path, struct store **ret_store, GError **error);

/* Opens the bundle of an imported run. */
int store_open_bundle(const struct store *store, uint32_t run, struct store **ret_store, GError **error);

/* Opens a store as its only writer, creating it if the folder is absent or empty. -EBUSY if it has a writer. A folder
 * that holds anything else is refused and left as it was. */
int store_open_for_writing(const char *path, struct store **ret_store, GError **error);

void store_free(struct store *store);
DEFINE_AUTOPTR(store, store_free);

/* Records the budget, so that a later writer that was given none does not shrink the store. */
int store_set_max_size(struct store *store, uint64_t max_size, GError **error);

static inline uint64_t store_budget(const struct store *store) {
    return store->max_size ?: STORE_DEFAULT_MAX_SIZE;
}

/* For a writer: whether the path still refers to the locked store, which may have been moved or deleted. */
bool store_is_in_place(const struct store *store);

/* Writes the marker again if it is gone, so that the folder stays a store. */
void store_restore_marker(struct store *store);

/* Whether its file system has no space left for this user. */
bool store_disk_is_full(const struct store *store);

/* Appends the contents of a marker file. `saved` is as in struct store. */
void store_encode_marker(uint64_t max_size, json_object *saved, struct bytes *out);

/* Whether the control socket exists: a daemon is running on the store, or was killed. */
bool store_has_socket(const struct store *store);

/* Readers access files through these three, which also work on bundles. The first returns a descriptor. */
int store_open_file(const struct store *store, const char *name);
GPtrArray *store_list_folder(const struct store *store, const char *name);
int store_read_document(const struct store *store, const char *name, json_object **ret_doc,
                        struct block_info *ret_info);

/* The size of a file; -1 if there is none. */
int64_t store_file_size(const struct store *store, const char *name);

/* Creates a file that must not exist. Returns its descriptor. */
int store_create_file(const struct store *store, const char *name);

/* The same, but readable only by this user, root and the two users in `readers`. */
int store_create_private_file(const struct store *store, const char *name, const uid_t *readers);

/* Adds to the end of a file: all of `contents`, or nothing. */
int store_append_to_file(const struct store *store, const char *name, const struct bytes *contents);

/* Creates or replaces a small file atomically. */
int store_replace_file(const struct store *store, const char *name, const struct bytes *contents);

/* Makes a folder in the store, unless it is there. */
int store_make_folder(const struct store *store, const char *name);

/* The CPUs that have a shard. */
struct idset *store_list_shards(const struct store *store);

/* Names relative to the store. */
char *store_shard_name(uint32_t cpu);
char *store_segment_name(uint32_t cpu, enum ring_kind ring, uint64_t generation);
char *store_run_name(uint32_t run);
char *store_bundle_name(uint32_t run);
char *store_summary_name(uint32_t run);
char *store_kept_name(uint32_t run);

/* Parses the basename of such a file. False if it is not one. */
bool store_parse_segment_name(const char *name, enum ring_kind *ret_ring, uint64_t *ret_generation);
bool store_parse_run_name(const char *name, uint32_t *ret_run);

/* The number between `prefix` and `suffix` in a name, or -1. */
int64_t store_number_in_name(const char *name, const char *prefix, const char *suffix);
