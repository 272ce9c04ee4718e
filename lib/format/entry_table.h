/* The encoded dictionary entries of a generation. Each is encoded once, however many segments need it, and outlives the
 * task or module that it describes. A queued record refers to an entry by its handle. */
#pragma once

#include "base/bytes.h"
#include "base/u128_map.h"
#include "format/record.h"

enum {
    RECENT_TASK_COUNT = 1 << 15
};

struct recent_task {
    uint64_t id;
    uint32_t handle;
};

/* All zeros is an empty table. One thread adds entries; other threads may read those that it has published. */
struct entry_table {
    struct u128_map handles;
    struct recent_task *recent;          /* a cache of `handles`, indexed by the low bits of the thread id */
    struct bytes published, unpublished; /* for each entry: its kind, its length and its document */
    void (*on_object)(void *context, const char *object); /* called with the object that a new entry needs */
    void *context;
};

static inline size_t entry_table_size(const struct entry_table *table) {
    return table->published.size + table->unpublished.size;
}

/* The slow path of entry_table_handle. */
uint32_t entry_table_find(struct entry_table *table, enum entry_kind kind, const struct entry *entry);

/* The handle of a task that was used lately, or 0. */
static inline uint32_t entry_table_recent_task(const struct entry_table *table, const struct task_info *task) {
    const struct recent_task *recent = table->recent ? &table->recent[task->tid % RECENT_TASK_COUNT] : NULL;
    return G_LIKELY(recent && recent->id == task->entry.id) ? recent->handle : 0;
}

/* The handle of an entry, which is added if it is new; 0 for NULL. */
static inline uint32_t entry_table_handle(struct entry_table *table, enum entry_kind kind, const struct entry *entry) {
    if (!entry)
        return 0;
    return (kind == ENTRY_TASK ? entry_table_recent_task(table, (const struct task_info *)entry) : 0)
               ?: entry_table_find(table, kind, entry);
}

/* The table's bytes from an entry on. */
static inline struct span entry_table_at(const struct entry_table *table, uint32_t handle) {
    bool is_published = handle <= table->published.size;
    const struct bytes *part = is_published ? &table->published : &table->unpublished;
    size_t offset = handle - 1 - (is_published ? 0 : table->published.size);
    return span_of(part->data + offset, part->size - offset);
}

/* Makes all entries readable by other threads, none of which may be reading meanwhile. */
void entry_table_publish(struct entry_table *table);

/* Empties the table, but keeps `on_object` and `context`. */
void entry_table_clear(struct entry_table *table);
