#include "report/packed_tables.h"

struct packed_tables tables_begin(json_object *recording) {
    return (struct packed_tables){doc_add_list(recording, "names"), g_hash_table_new(g_str_hash, g_str_equal)};
}

uint32_t tables_name(struct packed_tables *tables, const char *name) {
    uint32_t number = name ? GPOINTER_TO_UINT(g_hash_table_lookup(tables->name_numbers, name)) : 0;
    if (number || !name)
        return number;
    json_object *kept = json_object_new_string(name);
    json_object_array_add(tables->names, kept);
    number = (uint32_t)doc_length(tables->names);
    g_hash_table_insert(tables->name_numbers, (char *)json_object_get_string(kept), GUINT_TO_POINTER(number));
    return number;
}

uint32_t tables_thread(struct packed_tables *tables, const struct task_ref *ref) {
    if (!ref)
        return 0;
    uint32_t *number = u128_map_at(&tables->thread_numbers, ref->number, 0);
    if (!*number) {
        const struct task_info *task = ref->info;
        *number = (uint32_t)tables->thread_numbers.count;
        TABLE_ROW(&tables->threads, task->hidden ? 0 : task->tid, task->hidden ? 0 : task->pid,
                  tables_name(tables, task->comm), tables_name(tables, task->process_comm ?: task->comm),
                  ref->identities[IDENTITY_THREAD_IMAGE]->number, ref->identities[IDENTITY_IMAGE]->number,
                  ref->selected);
    }
    return *number;
}

void table_add_row(struct bytes *table, const int64_t *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        bytes_put_signed(table, values[i]);
}

void table_finish(struct bytes *table, json_object *doc, const char *key) {
    g_autofree char *text = g_base64_encode(table->data, table->size);
    doc_set_string(doc, key, text);
    bytes_clear(table);
}

void tables_finish(struct packed_tables *tables, json_object *recording) {
    table_finish(&tables->threads, recording, "threads");
    g_hash_table_unref(tables->name_numbers);
    u128_map_clear(&tables->thread_numbers);
}
