#include "format/entry_table.h"

#include "format/dictionary_entry.h"

/* A handle is one more than the entry's offset. */
static uint32_t add(struct entry_table *table, enum entry_kind kind, const struct entry *entry) {
    uint32_t handle = (uint32_t)entry_table_size(table) + 1;
    auto_bytes struct bytes cbor = {0};
    entry_encode(kind, entry, &cbor);
    bytes_put_number(&table->unpublished, kind);
    bytes_put_number(&table->unpublished, cbor.size);
    bytes_put(&table->unpublished, cbor.data, cbor.size);
    if (table->on_object && entry_object(kind, entry))
        table->on_object(table->context, entry_object(kind, entry));
    return handle;
}

uint32_t entry_table_find(struct entry_table *table, enum entry_kind kind, const struct entry *entry) {
    uint32_t *handle = u128_map_at(&table->handles, entry->id, kind);
    *handle = *handle ?: add(table, kind, entry);
    if (kind == ENTRY_TASK) {
        table->recent = table->recent ?: g_new0(struct recent_task, RECENT_TASK_COUNT);
        table->recent[((const struct task_info *)entry)->tid % RECENT_TASK_COUNT] =
            (struct recent_task){entry->id, *handle};
    }
    return *handle;
}

void entry_table_publish(struct entry_table *table) {
    bytes_put(&table->published, table->unpublished.data, table->unpublished.size);
    bytes_clear(&table->unpublished);
}

void entry_table_clear(struct entry_table *table) {
    u128_map_clear(&table->handles);
    g_clear_pointer(&table->recent, g_free);
    bytes_clear(&table->published);
    bytes_clear(&table->unpublished);
}
