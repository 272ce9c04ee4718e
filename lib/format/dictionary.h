/* A segment's dictionary: the tasks, modules, regions, events and stacks to which its records refer by number.
 * Stacks form a tree, so that a new stack costs only the frames in which it differs from an old one. */
#pragma once

#include "base/bytes.h"
#include "base/u128_map.h"
#include "format/record.h"

/* No id in a segment reaches this. Id 0 means none. */
enum {
    DICTIONARY_ID_LIMIT = 1 << 22
};

/* Readers keep tables by id. Ids count from 1, so one can be ahead of what has been loaded only by what damage took. */
enum {
    DICTIONARY_LOST_ENTRIES_MAX = 1 << 16,
    DICTIONARY_LOST_NODES_MAX = 1 << 18,
    DICTIONARY_SIZE_MAX = 512 << 20 /* of all its payloads */
};

/* The writing side. All zeros is an empty dictionary. */
struct dictionary_writer {
    struct u128_map entry_ids, node_ids;
    uint32_t entry_count[ENTRY_KIND_COUNT], node_count, nodes_taken;
    struct bytes entries, nodes;                          /* new since the last take */
    void (*on_object)(void *context, const char *object); /* told of each object that a new entry needs */
    void *context;
};

/* The id of an entry, which is added if it is new; 0 for NULL. */
uint32_t dictionary_intern(struct dictionary_writer *writer, enum entry_kind kind, const struct entry *entry);

/* The node of the innermost of `count` frames. */
uint32_t dictionary_intern_stack(struct dictionary_writer *writer, const struct frame *frames, uint32_t count);

/* The payload of a dictionary block with all that is new, valid until the next intern. Empty if nothing is. */
struct span dictionary_take_new(struct dictionary_writer *writer);

/* Appends an item to the payload of a dictionary block. */
void dictionary_put_item(struct bytes *out, unsigned kind, uint32_t id, struct span body);

/* Forgets everything but the callback. */
void dictionary_writer_reset(struct dictionary_writer *writer);

struct stack_node {
    uint32_t parent; /* the caller, whose number is always lower; 0 at the outermost frame */
    struct frame frame;
};

/* The reading side. All zeros is an empty dictionary. */
struct dictionary {
    GPtrArray *entries[ENTRY_KIND_COUNT];
    GArray *nodes;
    uint32_t entries_loaded, nodes_loaded;
    uint64_t size;
};

/* No entry that a segment can be believed to have has an id as high as this. */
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
