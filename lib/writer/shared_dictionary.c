#include "writer/shared_dictionary.h"

#include "format/dictionary_entry.h"

enum {
    FIRST_SLOTS = 16,
    PREFETCH_DISTANCE = 8
};

/* A handle is one more than the entry's offset. */
static uint32_t add(struct shared_dictionary *shared, enum entry_kind kind, const struct entry *entry) {
    uint32_t handle = (uint32_t)shared_dictionary_size(shared) + 1;
    auto_bytes struct bytes cbor = {0};
    entry_encode(kind, entry, &cbor);
    bytes_put_number(&shared->fresh, kind);
    bytes_put_number(&shared->fresh, cbor.size);
    bytes_put(&shared->fresh, cbor.data, cbor.size);
    return handle;
}

uint32_t shared_dictionary_find(struct shared_dictionary *shared, enum entry_kind kind, const struct entry *entry) {
    uint32_t *handle = u128_map_at(&shared->handles, entry->id, kind);
    *handle = *handle ?: add(shared, kind, entry);
    if (kind == ENTRY_TASK) {
        shared->recent = shared->recent ?: g_new0(struct shared_recent, SHARED_RECENT_TASKS);
        *shared_dictionary_recent_of(shared, entry) = (struct shared_recent){entry->id, *handle};
    }
    return *handle;
}

void shared_dictionary_publish(struct shared_dictionary *shared) {
    bytes_put(&shared->published, shared->fresh.data, shared->fresh.size);
    bytes_clear(&shared->fresh);
}

void shared_dictionary_clear(struct shared_dictionary *shared) {
    u128_map_clear(&shared->handles);
    g_clear_pointer(&shared->recent, g_free);
    bytes_clear(&shared->published);
    bytes_clear(&shared->fresh);
}

static struct shared_slot *probe(const struct shared_part *part, uint32_t handle) {
    struct shared_slot *slot = shared_dictionary_part_home(part, handle);
    while (slot->handle && slot->handle != handle)
        slot = slot == &part->slots[part->mask] ? part->slots : slot + 1;
    return slot;
}

static void grow(struct shared_part *part) {
    g_autofree struct shared_slot *old = part->slots;
    uint32_t old_count = old ? part->mask + 1 : 0;
    part->mask = MAX(2 * old_count, FIRST_SLOTS) - 1;
    part->slots = g_new0(struct shared_slot, part->mask + 1);
    for (uint32_t i = 0; i < old_count; i++)
        if (old[i].handle)
            *probe(part, old[i].handle) = old[i];
}

uint32_t shared_dictionary_part_find(struct shared_part *part, enum entry_kind kind, uint32_t handle) {
    if (!part->slots || 2 * part->count > part->mask)
        grow(part);
    struct shared_slot *slot = probe(part, handle);
    if (!slot->handle) {
        *slot = (struct shared_slot){handle, ++part->last_ids[kind]};
        part->count++;
        bytes_put(&part->news, slot, sizeof *slot);
    }
    return slot->id;
}

void shared_dictionary_part_take_new(struct shared_part *part, const struct shared_dictionary *shared,
                                     struct bytes *out) {
    const struct shared_slot *news = (const void *)part->news.data;
    size_t count = part->news.size / sizeof *news;
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(shared->published.data + news[MIN(i + PREFETCH_DISTANCE, count - 1)].handle);
        struct span rest = span_of(shared->published.data, shared->published.size);
        span_take(&rest, news[i].handle - 1);
        unsigned kind = (unsigned)span_number(&rest);
        dictionary_put_item(out, kind, news[i].id, span_take(&rest, span_number(&rest)));
    }
    part->news.size = 0;
}

void shared_dictionary_part_clear(struct shared_part *part) {
    g_free(part->slots);
    bytes_clear(&part->news);
    *part = (struct shared_part){0};
}
