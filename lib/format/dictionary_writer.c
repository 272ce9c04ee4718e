#include "format/dictionary_writer.h"

#include "format/dictionary.h"

enum {
    FIRST_SLOTS = 16,
    PREFETCH_DISTANCE = 8
};

static struct dictionary_slot *probe(const struct dictionary_writer *writer, uint32_t handle) {
    struct dictionary_slot *slot = dictionary_home_slot(writer, handle);
    while (slot->handle && slot->handle != handle)
        slot = slot == &writer->slots[writer->mask] ? writer->slots : slot + 1;
    return slot;
}

static void grow(struct dictionary_writer *writer) {
    g_autofree struct dictionary_slot *old = writer->slots;
    uint32_t old_count = old ? writer->mask + 1 : 0;
    writer->mask = MAX(2 * old_count, FIRST_SLOTS) - 1;
    writer->slots = g_new0(struct dictionary_slot, writer->mask + 1);
    for (uint32_t i = 0; i < old_count; i++)
        if (old[i].handle)
            *probe(writer, old[i].handle) = old[i];
}

uint32_t dictionary_find_handle(struct dictionary_writer *writer, enum entry_kind kind, uint32_t handle) {
    if (!writer->slots || 2 * writer->entry_count > writer->mask)
        grow(writer);
    struct dictionary_slot *slot = probe(writer, handle);
    if (!slot->handle) {
        *slot = (struct dictionary_slot){handle, ++writer->last_ids[kind]};
        writer->entry_count++;
        bytes_put(&writer->new_slots, slot, sizeof *slot);
    }
    return slot->id;
}

uint32_t dictionary_intern_stack(struct dictionary_writer *writer, const struct frame *frames, uint32_t count) {
    uint32_t parent = 0, module = 0;
    for (const struct module *previous = NULL; count--; previous = frames[count].module) {
        if (frames[count].module != previous)
            module = dictionary_intern(writer, ENTRY_MODULE, &frames[count].module->entry);
        uint32_t *id = u128_map_at(&writer->node_ids, (uint64_t)parent << 32 | module, frames[count].offset);
        if (!*id) {
            *id = ++writer->node_count;
            bytes_put_number(&writer->new_nodes, *id - parent);
            bytes_put_number(&writer->new_nodes, module);
            bytes_put_signed(&writer->new_nodes, (int64_t)frames[count].offset);
        }
        parent = *id;
    }
    return parent;
}

static void put_item(struct bytes *out, uint64_t kind, uint32_t id, struct span data) {
    bytes_put_number(out, kind);
    bytes_put_number(out, id);
    bytes_put_number(out, span_left(&data));
    bytes_put(out, data.at, span_left(&data));
}

struct span dictionary_take_new(struct dictionary_writer *writer, struct bytes *payload) {
    const struct dictionary_slot *slots = (const void *)writer->new_slots.data;
    size_t count = writer->new_slots.size / sizeof *slots;
    payload->size = 0;
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(entry_table_at(writer->table, slots[MIN(i + PREFETCH_DISTANCE, count - 1)].handle).at);
        struct span rest = entry_table_at(writer->table, slots[i].handle);
        uint64_t kind = span_number(&rest);
        put_item(payload, kind, slots[i].id, span_take(&rest, span_number(&rest)));
    }
    if (writer->new_nodes.size)
        put_item(payload, DICTIONARY_ITEM_NODES, writer->nodes_taken + 1,
                 span_of(writer->new_nodes.data, writer->new_nodes.size));
    writer->nodes_taken = writer->node_count;
    writer->new_slots.size = writer->new_nodes.size = 0;
    return span_of(payload->data, payload->size);
}

void dictionary_writer_reset(struct dictionary_writer *writer) {
    g_free(writer->slots);
    u128_map_clear(&writer->node_ids);
    bytes_clear(&writer->new_slots);
    bytes_clear(&writer->new_nodes);
    *writer = (struct dictionary_writer){writer->table};
}
