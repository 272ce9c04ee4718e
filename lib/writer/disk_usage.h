/* The disk usage of a store, by generation, run and object. It is scanned once, and then kept up to date by
 * retention.c, which decides what to evict. */
#pragma once

#include "store/object.h"
#include "store/rollup_files.h"
#include "store/store.h"
#include "writer/pending_deletes.h"

/* A generation or a run. */
struct usage_entry {
    uint64_t number, bytes;
    uint64_t bundle_bytes, summary_bytes; /* of a run. A run with a bundle and no summary is an import */
    bool is_kept;
};

struct rollup_usage {
    struct rollup_file file;
    uint64_t bytes;
};

struct object {
    uint64_t last_generation; /* the newest generation of samples that refers to it */
    uint64_t bytes[OBJECT_PART_COUNT];
    unsigned writers;
};

struct disk_usage {
    const struct store *store;
    struct idset *shards;
    uint64_t last_generation;
    uint32_t last_run;

    GArray *generations[RING_COUNT]; /* struct usage_entry, oldest first */
    GArray *runs;                    /* struct usage_entry, oldest first */
    GArray *rollups;                 /* struct rollup_usage, in the order of rollup_file_compare */
    GHashTable *objects;             /* key to struct object */
    struct pending_deletes deletes;

    uint64_t ring_bytes[RING_COUNT], tier_bytes[TIER_COUNT], object_bytes, run_bytes, run_index_bytes, bundle_bytes,
        other_bytes;
};

/* Scans the store. Deletes only half-written files. */
void disk_usage_scan(struct disk_usage *usage, const struct store *store);
void disk_usage_clear(struct disk_usage *usage);

uint64_t disk_usage_bytes(const struct disk_usage *usage);

void disk_usage_add_segment_bytes(struct disk_usage *usage, enum ring_kind ring, uint64_t generation, uint64_t bytes);

/* The object with a key, which is added if it is new. */
struct object *disk_usage_object(struct disk_usage *usage, const char *key);

/* Deletes a file, or else adds it to the pending deletes. Takes ownership of `name`. */
void disk_usage_delete(struct disk_usage *usage, char *name);

/* The file that lists the objects to which a generation of samples refers. */
char *disk_usage_references_name(uint64_t generation);

static inline struct usage_entry *usage_entry_at(GArray *entries, unsigned index) {
    return &g_array_index(entries, struct usage_entry, index);
}

/* The entry with a number, which is added if it is new. */
struct usage_entry *usage_entry_for(GArray *entries, uint64_t number);
