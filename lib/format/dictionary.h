/* A segment's dictionary: the tasks, modules, regions, events and stacks to which its records refer by number.
 * Stacks form a tree, so that a new stack costs only the frames in which it differs from an old one. */
#pragma once

#include "base/bytes.h"
#include "format/record.h"

enum {
    /* No id in a segment reaches this. Id 0 means none. */
    DICTIONARY_ID_LIMIT = 1 << 22,
    DICTIONARY_ITEM_NODES = 16 /* in a dictionary block, the kind of item that holds a batch of stack nodes */
};

/* Readers allocate tables indexed by id, so ids need a bound. Ids are consecutive from 1, and can exceed the number
 * loaded only by the number lost to damage. */
enum {
    DICTIONARY_LOST_ENTRIES_MAX = 1 << 16,
    DICTIONARY_LOST_NODES_MAX = 1 << 18,
    DICTIONARY_SIZE_MAX = 512 << 20 /* of all its payloads */
};

struct stack_node {
    uint32_t parent; /* the caller, whose number is always lower; 0 at the outermost frame */
    struct frame frame;
};

/* All zeros is an empty dictionary. */
struct dictionary {
    GPtrArray *entries[ENTRY_KIND_COUNT];
    GArray *nodes;
    uint32_t entries_loaded, nodes_loaded;
    uint64_t size;
};

/* Entry ids at or above this limit are rejected as corrupt. */
static inline uint32_t dictionary_entry_limit(const struct dictionary *dictionary) {
    return MIN(dictionary->entries_loaded + DICTIONARY_LOST_ENTRIES_MAX, DICTIONARY_ID_LIMIT);
}

/* Adds the payload of a dictionary block. */
int dictionary_load(struct dictionary *dictionary, struct span payload);

/* Adds an entry that is marked missing, under an id that was not loaded. */
const struct entry *dictionary_add_missing(struct dictionary *dictionary, enum entry_kind kind, uint32_t id);

/* The entry with an id below dictionary_entry_limit: NULL for 0, and one marked missing if it was not loaded. */
static inline const struct entry *dictionary_entry(struct dictionary *dictionary, enum entry_kind kind, uint32_t id) {
    const GPtrArray *entries = dictionary->entries[kind];
    if (id == 0)
        return NULL;
    if (G_LIKELY(entries && id < entries->len && entries->pdata[id]))
        return entries->pdata[id];
    return dictionary_add_missing(dictionary, kind, id);
}

/* A node; NULL for 0, and for one that was not loaded. */
const struct stack_node *dictionary_node(const struct dictionary *dictionary, uint32_t id);

/* One more than the highest node that was loaded. */
uint32_t dictionary_node_limit(const struct dictionary *dictionary);

void dictionary_clear(struct dictionary *dictionary);
