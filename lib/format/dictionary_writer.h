/* Writes a segment's dictionary: gives ids to the entries and stacks that its records use, and encodes the new ones. */
#pragma once

#include "base/u128_map.h"
#include "format/entry_table.h"

struct dictionary_slot {
    uint32_t handle, id;
};

/* Empty if all but `table` is zero. `slots` is a hash table a third the size of a u128_map, because the table of every
 * shard passes through the CPU's cache many times a second. */
struct dictionary_writer {
    struct entry_table *table;
    struct dictionary_slot *slots;
    uint32_t mask, entry_count, last_ids[ENTRY_KIND_COUNT];
    struct u128_map node_ids;
    uint32_t node_count, nodes_taken;
    struct bytes new_slots, new_nodes; /* since the last dictionary_take_new */
};

/* Where the search for a handle starts. The writer must have slots. */
static inline struct dictionary_slot *dictionary_home_slot(const struct dictionary_writer *writer, uint32_t handle) {
    return &writer->slots[(handle * UINT64_C(0x9e3779b97f4a7c15) >> 32) & writer->mask];
}

/* The slow path of dictionary_id_of_handle. */
uint32_t dictionary_find_handle(struct dictionary_writer *writer, enum entry_kind kind, uint32_t handle);

/* The segment's id for a handle of the table. A new handle is assigned an id; handle 0 gives 0. */
static inline uint32_t dictionary_id_of_handle(struct dictionary_writer *writer, enum entry_kind kind,
                                               uint32_t handle) {
    if (!handle)
        return 0;
    const struct dictionary_slot *slot = writer->slots ? dictionary_home_slot(writer, handle) : NULL;
    return G_LIKELY(slot && slot->handle == handle) ? slot->id : dictionary_find_handle(writer, kind, handle);
}

/* The same for an entry, on the thread that adds to the table. */
static inline uint32_t dictionary_intern(struct dictionary_writer *writer, enum entry_kind kind,
                                         const struct entry *entry) {
    return dictionary_id_of_handle(writer, kind, entry_table_handle(writer->table, kind, entry));
}

/* Adds a stack, given innermost frame first, and returns the node of that frame. */
uint32_t dictionary_intern_stack(struct dictionary_writer *writer, const struct frame *frames, uint32_t count);

/* Replaces `payload` with a dictionary block's payload of all new entries and nodes, and returns it. It may be empty.
 */
struct span dictionary_take_new(struct dictionary_writer *writer, struct bytes *payload);

/* Empties the writer, but keeps `table`. */
void dictionary_writer_reset(struct dictionary_writer *writer);
