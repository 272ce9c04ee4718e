#include "writer/shared_dictionary.h"

#include "format/dictionary_entry.h"

enum {
    FIRST_SLOTS = 16,
    PREFETCH_DISTANCE = 8
};

/* A handle is one more than the entry's offset. */
static uint32_t add(struct catalog *catalog, enum entry_kind kind, const struct entry *entry) {
    uint32_t handle = (uint32_t)catalog_size(catalog) + 1;
    auto_bytes struct bytes cbor = {0};
    entry_encode(kind, entry, &cbor);
    bytes_put_number(&catalog->fresh, kind);
    bytes_put_number(&catalog->fresh, cbor.size);
    bytes_put(&catalog->fresh, cbor.data, cbor.size);
    return handle;
}

uint32_t catalog_find(struct catalog *catalog, enum entry_kind kind, const struct entry *entry) {
    uint32_t *handle = keymap_at(&catalog->handles, entry->id, kind);
    *handle = *handle ?: add(catalog, kind, entry);
    if (kind == ENTRY_TASK) {
        catalog->recent = catalog->recent ?: g_new0(struct catalog_recent, CATALOG_RECENT_TASKS);
        *catalog_recent_of(catalog, entry) = (struct catalog_recent){entry->id, *handle};
    }
    return *handle;
}

void catalog_publish(struct catalog *catalog) {
    bytes_put(&catalog->published, catalog->fresh.data, catalog->fresh.size);
    bytes_clear(&catalog->fresh);
}

void catalog_clear(struct catalog *catalog) {
    keymap_clear(&catalog->handles);
    g_clear_pointer(&catalog->recent, g_free);
    bytes_clear(&catalog->published);
    bytes_clear(&catalog->fresh);
}

static struct catalog_slot *probe(const struct catalog_part *part, uint32_t handle) {
    struct catalog_slot *slot = catalog_part_home(part, handle);
    while (slot->handle && slot->handle != handle)
        slot = slot == &part->slots[part->mask] ? part->slots : slot + 1;
    return slot;
}

static void grow(struct catalog_part *part) {
    g_autofree struct catalog_slot *old = part->slots;
    uint32_t old_count = old ? part->mask + 1 : 0;
    part->mask = MAX(2 * old_count, FIRST_SLOTS) - 1;
    part->slots = g_new0(struct catalog_slot, part->mask + 1);
    for (uint32_t i = 0; i < old_count; i++)
        if (old[i].handle)
            *probe(part, old[i].handle) = old[i];
}

uint32_t catalog_part_find(struct catalog_part *part, enum entry_kind kind, uint32_t handle) {
    if (!part->slots || 2 * part->count > part->mask)
        grow(part);
    struct catalog_slot *slot = probe(part, handle);
    if (!slot->handle) {
        *slot = (struct catalog_slot){handle, ++part->last_ids[kind]};
        part->count++;
        bytes_put(&part->news, slot, sizeof *slot);
    }
    return slot->id;
}

void catalog_part_take_new(struct catalog_part *part, const struct catalog *catalog, struct bytes *out) {
    const struct catalog_slot *news = (const void *)part->news.data;
    size_t count = part->news.size / sizeof *news;
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(catalog->published.data + news[MIN(i + PREFETCH_DISTANCE, count - 1)].handle);
        struct span rest = span_of(catalog->published.data, catalog->published.size);
        span_take(&rest, news[i].handle - 1);
        unsigned kind = (unsigned)span_number(&rest);
        dictionary_put_item(out, kind, news[i].id, span_take(&rest, span_number(&rest)));
    }
    part->news.size = 0;
}

void catalog_part_clear(struct catalog_part *part) {
    g_free(part->slots);
    bytes_clear(&part->news);
    *part = (struct catalog_part){0};
}
