/* The entries to which a generation's scheduler records refer. Each is encoded once, however many shards need it,
 * and stays as it was after its task has changed or gone. A record that waits holds an entry's handle. */
#pragma once

#include "format/dictionary.h"

enum {
    CATALOG_RECENT_TASKS = 1 << 15
};

struct catalog_recent {
    uint64_t id;
    uint32_t handle;
};

/* All zeros is an empty catalog. One thread adds entries, and any may read those that it has published. */
struct catalog {
    struct keymap handles;
    struct catalog_recent *recent; /* by the low bits of a task's id; spares most records a search of `handles` */
    struct bytes published, fresh; /* for each entry: its kind, its length and its document */
};

static inline size_t catalog_size(const struct catalog *catalog) {
    return catalog->published.size + catalog->fresh.size;
}

/* The slow part of catalog_handle. */
uint32_t catalog_find(struct catalog *catalog, enum entry_kind kind, const struct entry *entry);

/* The catalog must have its `recent`. */
static inline struct catalog_recent *catalog_recent_of(const struct catalog *catalog, const struct entry *task) {
    return &catalog->recent[((const struct task_info *)task)->tid % CATALOG_RECENT_TASKS];
}

/* The handle of an entry, which is added if it is new; 0 for NULL. */
static inline uint32_t catalog_handle(struct catalog *catalog, enum entry_kind kind, const struct entry *entry) {
    if (!entry)
        return 0;
    const struct catalog_recent *recent =
        kind == ENTRY_TASK && catalog->recent ? catalog_recent_of(catalog, entry) : NULL;
    return G_LIKELY(recent && recent->id == entry->id && recent->handle) ? recent->handle
                                                                         : catalog_find(catalog, kind, entry);
}

/* Lets readers see what has been added. None may be reading. */
void catalog_publish(struct catalog *catalog);

void catalog_clear(struct catalog *catalog);

struct catalog_slot {
    uint32_t handle, id;
};

/* The part of a catalog that is one segment's dictionary. All zeros is an empty one. It has a table of its own, a third
 * the size of a keymap, since that of every shard passes through the cache many times a second. */
struct catalog_part {
    struct catalog_slot *slots;
    uint32_t mask, count, last_ids[ENTRY_KIND_COUNT];
    struct bytes news; /* slots */
};

/* Where the search for a handle starts. The part must have slots. */
static inline struct catalog_slot *catalog_part_home(const struct catalog_part *part, uint32_t handle) {
    return &part->slots[(handle * UINT64_C(0x9e3779b97f4a7c15) >> 32) & part->mask];
}

/* The slow part of catalog_part_id. */
uint32_t catalog_part_find(struct catalog_part *part, enum entry_kind kind, uint32_t handle);

/* The segment's id for a handle, which is given one if it is new; 0 for 0. */
static inline uint32_t catalog_part_id(struct catalog_part *part, enum entry_kind kind, uint32_t handle) {
    if (!handle)
        return 0;
    const struct catalog_slot *slot = part->slots ? catalog_part_home(part, handle) : NULL;
    return G_LIKELY(slot && slot->handle == handle) ? slot->id : catalog_part_find(part, kind, handle);
}

/* Appends the payload of a dictionary block with the entries that have been given ids since the last call. */
void catalog_part_take_new(struct catalog_part *part, const struct catalog *catalog, struct bytes *out);

void catalog_part_clear(struct catalog_part *part);
