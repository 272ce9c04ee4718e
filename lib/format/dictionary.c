#include "format/dictionary.h"

#include <errno.h>

#include "format/dictionary_entry.h"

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

static int load_entry(struct dictionary *dictionary, enum entry_kind kind, uint32_t id, struct span data) {
    if (id >= dictionary_entry_limit(dictionary))
        return -EBADMSG;
    g_autoptr(json_object) doc = NULL;
    struct entry **slot = entry_slot(dictionary, kind, id);
    if (*slot || doc_decode(&data, &doc) < 0)
        return -EBADMSG;
    *slot = entry_from_doc(kind, id, doc);
    dictionary->entries_loaded++;
    return 0;
}

static int load_nodes(struct dictionary *dictionary, uint32_t id, struct span data) {
    if (!dictionary->nodes)
        dictionary->nodes = g_array_new(FALSE, TRUE, sizeof(struct stack_node));
    if (id < dictionary->nodes->len || id > dictionary->nodes_loaded + DICTIONARY_LOST_NODES_MAX)
        return -EBADMSG;
    g_array_set_size(dictionary->nodes, id);
    for (; span_left(&data); id++) {
        uint64_t distance = span_number(&data), module = span_number(&data);
        uint64_t offset = (uint64_t)span_signed(&data);
        if (data.failed || !distance || distance > id || !module || module >= dictionary_entry_limit(dictionary) ||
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
        struct span data = span_take(&payload, span_number(&payload));
        if (payload.failed || id == 0 || id >= DICTIONARY_ID_LIMIT)
            return -EBADMSG;
        int r = 0;
        if (kind < ENTRY_KIND_COUNT)
            r = load_entry(dictionary, (enum entry_kind)kind, (uint32_t)id, data);
        else if (kind == DICTIONARY_ITEM_NODES)
            r = load_nodes(dictionary, (uint32_t)id, data);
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
