#include "format/dictionary.h"

#include <errno.h>

#include "format/dictionary_entry.h"

/* In a dictionary block, the kind that holds a batch of stack nodes. */
enum {
    ITEM_NODES = 16
};

void dictionary_put_item(struct bytes *out, unsigned kind, uint32_t id, struct span body) {
    bytes_put_number(out, kind);
    bytes_put_number(out, id);
    bytes_put_number(out, span_left(&body));
    bytes_put(out, body.at, span_left(&body));
}

static void add_entry(struct dictionary_writer *writer, enum entry_kind kind, uint32_t id, const struct entry *entry) {
    auto_bytes struct bytes cbor = {0};
    entry_encode(kind, entry, &cbor);
    dictionary_put_item(&writer->entries, kind, id, span_of(cbor.data, cbor.size));
    if (writer->on_object && entry_object(kind, entry))
        writer->on_object(writer->context, entry_object(kind, entry));
}

uint32_t dictionary_intern(struct dictionary_writer *writer, enum entry_kind kind, const struct entry *entry) {
    if (!entry)
        return 0;
    uint32_t *id = u128_map_at(&writer->entry_ids, entry->id, kind);
    if (G_UNLIKELY(!*id)) {
        *id = ++writer->entry_count[kind];
        add_entry(writer, kind, *id, entry);
    }
    return *id;
}

uint32_t dictionary_intern_stack(struct dictionary_writer *writer, const struct frame *frames, uint32_t count) {
    uint32_t parent = 0;
    while (count--) {
        uint32_t module = dictionary_intern(writer, ENTRY_MODULE, &frames[count].module->entry);
        uint32_t *id = u128_map_at(&writer->node_ids, (uint64_t)parent << 32 | module, frames[count].offset);
        if (!*id) {
            *id = ++writer->node_count;
            bytes_put_number(&writer->nodes, *id - parent);
            bytes_put_number(&writer->nodes, module);
            bytes_put_signed(&writer->nodes, (int64_t)frames[count].offset);
        }
        parent = *id;
    }
    return parent;
}

struct span dictionary_take_new(struct dictionary_writer *writer) {
    if (writer->nodes.size)
        dictionary_put_item(&writer->entries, ITEM_NODES, writer->nodes_taken + 1,
                            span_of(writer->nodes.data, writer->nodes.size));
    struct span payload = span_of(writer->entries.data, writer->entries.size);
    writer->nodes_taken = writer->node_count;
    writer->entries.size = writer->nodes.size = 0;
    return payload;
}

void dictionary_writer_reset(struct dictionary_writer *writer) {
    u128_map_clear(&writer->entry_ids);
    u128_map_clear(&writer->node_ids);
    bytes_clear(&writer->entries);
    bytes_clear(&writer->nodes);
    *writer = (struct dictionary_writer){.on_object = writer->on_object, .context = writer->context};
}

static struct entry **entry_slot(struct dictionary *dictionary, enum entry_kind kind, uint32_t id) {
    if (G_UNLIKELY(!dictionary->entries[kind]))
        dictionary->entries[kind] = g_ptr_array_new();
    if (G_UNLIKELY(id >= dictionary->entries[kind]->len))
        g_ptr_array_set_size(dictionary->entries[kind], (int)id + 1);
    return (struct entry **)&dictionary->entries[kind]->pdata[id];
}

const struct entry *dictionary_add_missing(struct dictionary *dictionary, enum entry_kind kind, uint32_t id) {
    return *entry_slot(dictionary, kind, id) = entry_from_doc(kind, id, NULL);
}

static int load_entry(struct dictionary *dictionary, enum entry_kind kind, uint32_t id, struct span body) {
    if (id >= dictionary_entry_limit(dictionary))
        return -EBADMSG;
    g_autoptr(json_object) doc = NULL;
    struct entry **slot = entry_slot(dictionary, kind, id);
    if (*slot || doc_decode(&body, &doc) < 0)
        return -EBADMSG;
    *slot = entry_from_doc(kind, id, doc);
    dictionary->entries_loaded++;
    return 0;
}

static int load_nodes(struct dictionary *dictionary, uint32_t id, struct span body) {
    if (!dictionary->nodes)
        dictionary->nodes = g_array_new(FALSE, TRUE, sizeof(struct stack_node));
    if (id < dictionary->nodes->len || id > dictionary->nodes_loaded + DICTIONARY_LOST_NODES_MAX)
        return -EBADMSG;
    g_array_set_size(dictionary->nodes, id);
    for (; span_left(&body); id++) {
        uint64_t distance = span_number(&body), module = span_number(&body);
        uint64_t offset = (uint64_t)span_signed(&body);
        if (body.failed || !distance || distance > id || !module || module >= dictionary_entry_limit(dictionary) ||
            id >= DICTIONARY_ID_LIMIT)
            return -EBADMSG;
        struct stack_node node = {
            .parent = id - (uint32_t)distance,
            .frame = {(const struct module *)dictionary_entry(dictionary, ENTRY_MODULE, (uint32_t)module), offset},
        };
        g_array_append_val(dictionary->nodes, node);
        dictionary->nodes_loaded++;
    }
    return 0;
}

int dictionary_load(struct dictionary *dictionary, struct span payload) {
    dictionary->size += span_left(&payload);
    if (dictionary->size > DICTIONARY_SIZE_MAX)
        return -EBADMSG;
    while (span_left(&payload)) {
        uint64_t kind = span_number(&payload), id = span_number(&payload);
        struct span body = span_take(&payload, span_number(&payload));
        if (payload.failed || id == 0 || id >= DICTIONARY_ID_LIMIT)
            return -EBADMSG;
        int r = 0;
        if (kind < ENTRY_KIND_COUNT)
            r = load_entry(dictionary, (enum entry_kind)kind, (uint32_t)id, body);
        else if (kind == ITEM_NODES)
            r = load_nodes(dictionary, (uint32_t)id, body);
        if (r < 0)
            return r;
    }
    return 0;
}

uint32_t dictionary_node_limit(const struct dictionary *dictionary) {
    return dictionary->nodes ? dictionary->nodes->len : 0;
}

const struct stack_node *dictionary_node(const struct dictionary *dictionary, uint32_t id) {
    if (id >= dictionary_node_limit(dictionary))
        return NULL;
    const struct stack_node *node = &g_array_index(dictionary->nodes, struct stack_node, id);
    return node->frame.module ? node : NULL;
}

void dictionary_clear(struct dictionary *dictionary) {
    for (enum entry_kind kind = 0; kind < ENTRY_KIND_COUNT; kind++) {
        for (unsigned id = 0; dictionary->entries[kind] && id < dictionary->entries[kind]->len; id++)
            entry_free(kind, dictionary->entries[kind]->pdata[id]);
        g_clear_pointer(&dictionary->entries[kind], g_ptr_array_unref);
    }
    g_clear_pointer(&dictionary->nodes, g_array_unref);
    *dictionary = (struct dictionary){0};
}
