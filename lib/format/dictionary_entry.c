#include "format/dictionary_entry.h"

#include <xxhash.h>

enum field_type {
    FIELD_U32,
    FIELD_64,
    FIELD_BOOL,
    FIELD_STRING,
    FIELD_RUNS
};

struct entry_field {
    const char *key;
    enum field_type type;
    size_t offset;
};

#define FIELD(tag, member, type) \
    { #member, type, offsetof(struct tag, member) }

static const struct entry_field task_fields[] = {
    FIELD(task_info, tid, FIELD_U32),
    FIELD(task_info, pid, FIELD_U32),
    FIELD(task_info, ppid, FIELD_U32),
    FIELD(task_info, start_ns, FIELD_64),
    FIELD(task_info, process_start_ns, FIELD_64),
    FIELD(task_info, image_ns, FIELD_64),
    FIELD(task_info, inexact_start, FIELD_BOOL),
    FIELD(task_info, hidden, FIELD_BOOL),
    FIELD(task_info, comm, FIELD_STRING),
    FIELD(task_info, process_comm, FIELD_STRING),
    FIELD(task_info, cgroups, FIELD_STRING),
    FIELD(task_info, runs, FIELD_RUNS),
    {0},
};

static const struct entry_field module_fields[] = {
    FIELD(module, kind, FIELD_U32),        FIELD(module, path, FIELD_STRING),   FIELD(module, object, FIELD_STRING),
    FIELD(module, build_id, FIELD_STRING), FIELD(module, symbol, FIELD_STRING), {0},
};

static const struct entry_field region_fields[] = {
    FIELD(region, name, FIELD_STRING),
    FIELD(region, start, FIELD_64),
    FIELD(region, shared_file, FIELD_STRING),
    FIELD(region, file_offset, FIELD_64),
    FIELD(region, object, FIELD_STRING),
    FIELD(region, bias, FIELD_64),
    {0},
};

static const struct entry_field event_fields[] = {
    FIELD(event_info, name, FIELD_STRING),
    FIELD(event_info, unsupported, FIELD_STRING),
    {0},
};

static const struct {
    const struct entry_field *fields;
    size_t size;
} layouts[ENTRY_KIND_COUNT] = {
    [ENTRY_TASK] = {task_fields, sizeof(struct task_info)},
    [ENTRY_MODULE] = {module_fields, sizeof(struct module)},
    [ENTRY_REGION] = {region_fields, sizeof(struct region)},
    [ENTRY_EVENT] = {event_fields, sizeof(struct event_info)},
};

static json_object *runs_to_doc(const uint32_t *runs) {
    json_object *list = runs[0] ? json_object_new_array() : NULL;
    for (int i = 0; i < TASK_RUNS_MAX && runs[i]; i++)
        json_object_array_add(list, json_object_new_int64(runs[i]));
    return list;
}

static json_object *field_to_doc(enum field_type type, const void *value) {
    switch (type) {
    case FIELD_U32:
        return *(const uint32_t *)value ? json_object_new_int64(*(const uint32_t *)value) : NULL;
    case FIELD_64:
        return *(const int64_t *)value ? json_object_new_int64(*(const int64_t *)value) : NULL;
    case FIELD_BOOL:
        return *(const bool *)value ? json_object_new_boolean(true) : NULL;
    case FIELD_STRING:
        return *(char *const *)value ? json_object_new_string(*(char *const *)value) : NULL;
    case FIELD_RUNS:
        return runs_to_doc(value);
    }
    return NULL;
}

void entry_encode(enum entry_kind kind, const struct entry *entry, struct bytes *out) {
    g_autoptr(json_object) doc = json_object_new_object();
    for (const struct entry_field *field = layouts[kind].fields; field->key; field++) {
        json_object *value = field_to_doc(field->type, (const char *)entry + field->offset);
        if (value)
            doc_set(doc, field->key, value);
    }
    doc_encode(doc, out);
}

static void field_from_doc(const struct entry_field *field, json_object *doc, void *value) {
    switch (field->type) {
    case FIELD_U32:
        *(uint32_t *)value = (uint32_t)doc_int(doc, field->key);
        break;
    case FIELD_64:
        *(int64_t *)value = doc_int(doc, field->key);
        break;
    case FIELD_BOOL:
        *(bool *)value = doc_bool(doc, field->key);
        break;
    case FIELD_STRING:
        *(char **)value = g_strdup(doc_string(doc, field->key));
        break;
    case FIELD_RUNS:
        for (size_t i = 0; i < TASK_RUNS_MAX; i++)
            ((uint32_t *)value)[i] = (uint32_t)json_object_get_int64(doc_at(doc_get(doc, field->key), i));
        break;
    }
}

struct entry *entry_from_doc(enum entry_kind kind, uint64_t id, json_object *doc) {
    struct entry *entry = g_malloc0(layouts[kind].size);
    *entry = (struct entry){.id = id, .missing = !doc};
    for (const struct entry_field *field = layouts[kind].fields; field->key; field++)
        field_from_doc(field, doc, (char *)entry + field->offset);
    return entry;
}

static char **string_at(struct entry *entry, const struct entry_field *field) {
    return (void *)((char *)entry + field->offset);
}

void entry_hash(enum entry_kind kind, struct entry *entry) {
    static const size_t sizes[] = {[FIELD_U32] = sizeof(uint32_t),
                                   [FIELD_64] = sizeof(uint64_t),
                                   [FIELD_BOOL] = sizeof(bool),
                                   [FIELD_RUNS] = TASK_RUNS_MAX * sizeof(uint32_t)};
    entry->id = 0;
    for (const struct entry_field *field = layouts[kind].fields; field->key; field++) {
        const char *text = field->type == FIELD_STRING ? *string_at(entry, field) : NULL;
        entry->id = text ? XXH3_64bits_withSeed(text, strlen(text) + 1, entry->id)
                         : XXH3_64bits_withSeed((char *)entry + field->offset, sizes[field->type], entry->id);
    }
}

struct entry *entry_copy(enum entry_kind kind, const struct entry *entry) {
    struct entry *copy = g_memdup2(entry, layouts[kind].size);
    for (const struct entry_field *field = layouts[kind].fields; field->key; field++)
        if (field->type == FIELD_STRING)
            *string_at(copy, field) = g_strdup(*string_at(copy, field));
    return copy;
}

void entry_clear(enum entry_kind kind, struct entry *entry) {
    for (const struct entry_field *field = layouts[kind].fields; field->key; field++)
        if (field->type == FIELD_STRING)
            g_clear_pointer(string_at(entry, field), g_free);
}

void entry_free(enum entry_kind kind, struct entry *entry) {
    if (entry)
        entry_clear(kind, entry);
    g_free(entry);
}

const char *entry_object(enum entry_kind kind, const struct entry *entry) {
    if (kind == ENTRY_MODULE)
        return ((const struct module *)entry)->object;
    return kind == ENTRY_REGION ? ((const struct region *)entry)->object : NULL;
}
