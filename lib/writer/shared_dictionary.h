/* The entries to which a generation's scheduler records refer. Each is encoded once, however many shards need it,
 * and stays as it was after its task has changed or gone. A record that waits holds an entry's handle. */
#pragma once

#include "format/dictionary.h"

enum {
    SHARED_RECENT_TASKS = 1 << 15
};

struct shared_recent {
    uint64_t id;
    uint32_t handle;
};

/* All zeros is an empty shared dictionary. One thread adds entries, and any may read those that it has published. */
struct shared_dictionary {
    struct u128_map handles;
    struct shared_recent *recent;  /* by the low bits of a task's id; spares most records a search of `handles` */
    struct bytes published, fresh; /* for each entry: its kind, its length and its document */
};

static inline size_t shared_dictionary_size(const struct shared_dictionary *shared) {
    return shared->published.size + shared->fresh.size;
}

/* The slow part of shared_dictionary_handle. */
uint32_t shared_dictionary_find(struct shared_dictionary *shared, enum entry_kind kind, const struct entry *entry);

/* The shared dictionary must have its `recent`. */
static inline struct shared_recent *shared_dictionary_recent_of(const struct shared_dictionary *shared,
                                                                const struct entry *task) {
    return &shared->recent[((const struct task_info *)task)->tid % SHARED_RECENT_TASKS];
}

/* The handle of an entry, which is added if it is new; 0 for NULL. */
static inline uint32_t shared_dictionary_handle(struct shared_dictionary *shared, enum entry_kind kind,
                                                const struct entry *entry) {
    if (!entry)
        return 0;
    const struct shared_recent *recent =
        kind == ENTRY_TASK && shared->recent ? shared_dictionary_recent_of(shared, entry) : NULL;
    return G_LIKELY(recent && recent->id == entry->id && recent->handle) ? recent->handle
                                                                         : shared_dictionary_find(shared, kind, entry);
}

/* Lets readers see what has been added. None may be reading. */
void shared_dictionary_publish(struct shared_dictionary *shared);

void shared_dictionary_clear(struct shared_dictionary *shared);

struct shared_slot {
    uint32_t handle, id;
};

/* The part of a shared dictionary that is one segment's dictionary. All zeros is an empty one. It has a table of its
 * own, a third the size of a keymap, since that of every shard passes through the cache many times a second. */
struct shared_part {
    struct shared_slot *slots;
    uint32_t mask, count, last_ids[ENTRY_KIND_COUNT];
    struct bytes news; /* slots */
};

/* Where the search for a handle starts. The part must have slots. */
static inline struct shared_slot *shared_dictionary_part_home(const struct shared_part *part, uint32_t handle) {
    return &part->slots[(handle * UINT64_C(0x9e3779b97f4a7c15) >> 32) & part->mask];
}

/* The slow part of shared_dictionary_part_id. */
uint32_t shared_dictionary_part_find(struct shared_part *part, enum entry_kind kind, uint32_t handle);

/* The segment's id for a handle, which is given one if it is new; 0 for 0. */
static inline uint32_t shared_dictionary_part_id(struct shared_part *part, enum entry_kind kind, uint32_t handle) {
    if (!handle)
        return 0;
    const struct shared_slot *slot = part->slots ? shared_dictionary_part_home(part, handle) : NULL;
    return G_LIKELY(slot && slot->handle == handle) ? slot->id : shared_dictionary_part_find(part, kind, handle);
}

/* Appends the payload of a dictionary block with the entries that have been given ids since the last call. */
void shared_dictionary_part_take_new(struct shared_part *part, const struct shared_dictionary *shared,
                                     struct bytes *out);

void shared_dictionary_part_clear(struct shared_part *part);
