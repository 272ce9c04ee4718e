#include "store/run_index.h"

#include <inttypes.h>
#include <xxhash.h>

static char *name_key(const char *name) {
    return g_strdup_printf("%016" PRIx64, (uint64_t)XXH3_64bits(name, strlen(name)));
}

static char *user_key(int64_t uid) {
    return g_strdup_printf("uid %" PRId64, uid);
}

json_object *run_index_read(const struct store *store) {
    json_object *index = NULL;
    return !store->bundle && store_read_document(store, STORE_RUN_INDEX, &index, NULL) == 0 ? index : NULL;
}

uint32_t run_index_newest(json_object *index) {
    return (uint32_t)doc_int(index, "newest");
}

uint32_t run_index_newest_named(json_object *index, const char *name) {
    g_autofree char *key = name_key(name);
    return (uint32_t)doc_int(index, key);
}

uint32_t run_index_newest_of_user(json_object *index, int64_t uid) {
    g_autofree char *key = user_key(uid);
    return (uint32_t)doc_int(index, key);
}

json_object *run_index_with(json_object *old, const struct run *run, uint32_t oldest) {
    g_autofree char *name = name_key(doc_string(run->doc, "name") ?: ""), *user = user_key(doc_int(run->doc, "uid"));
    if (doc_int(old, name) >= run->id && doc_int(old, user) >= run->id)
        return NULL;
    json_object *index = json_object_new_object();
    json_object_object_foreach (old, key, id)
        if (json_object_get_int64(id) >= oldest)
            doc_set(index, key, json_object_get(id));
    for (const char *const *new_key = (const char *const[]){name, user, "newest", NULL}; *new_key; new_key++)
        doc_set_int(index, *new_key, MAX(doc_int(index, *new_key), run->id));
    return index;
}

static char *forgotten_key(uint32_t id) {
    return g_strdup_printf("forgotten %u", id);
}

json_object *run_index_without(json_object *old, uint32_t id) {
    json_object *index = json_object_new_object();
    json_object_object_foreach (old, key, value)
        if (json_object_get_int64(value) != id)
            doc_set(index, key, json_object_get(value));
    g_autofree char *forgotten = forgotten_key(id);
    doc_set_int(index, forgotten, id);
    doc_set_int(index, "newest", MAX(run_index_newest(old), id));
    return index;
}

bool run_index_is_forgotten(json_object *index, uint32_t id) {
    g_autofree char *key = forgotten_key(id);
    return doc_get(index, key);
}
