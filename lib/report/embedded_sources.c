#include "report/embedded_sources.h"

#include "base/order.h"
#include "base/units.h"

#define ALL_SIZE_MAX (3 * MIB / 2)
enum {
    FILES_MAX = 200
};

#define SOURCE_SUFFIXES                                                                                              \
    "c|h|cc|hh|cpp|hpp|cxx|hxx|c\\+\\+|tcc|ipp|inl|inc|cu|s|asm|rs|go|zig|d|m|mm|swift|f|f90|adb|ads|pas|ml|hs|nim|" \
    "py|pyx|y|l|"                                                                                                    \
    "java|kt|scala|cs|js|mjs|cjs|ts"

struct hot_file {
    const struct source_location *location;
    int64_t weight_ns;
};

struct embedded_sources {
    GHashTable *by_file;
};

struct embedded_sources *embedded_sources_new(void) {
    return g_memdup2(&(struct embedded_sources){g_hash_table_new_full(NULL, NULL, NULL, g_free)},
                     sizeof(struct embedded_sources));
}

void embedded_sources_free(struct embedded_sources *embedded) {
    if (embedded)
        g_hash_table_unref(embedded->by_file);
    g_free(embedded);
}

void embedded_sources_add(struct embedded_sources *embedded, const struct source_location *location,
                          int64_t weight_ns) {
    if (!location->file)
        return;
    struct hot_file *hot = g_hash_table_lookup(embedded->by_file, location->file);
    if (!hot)
        g_hash_table_insert(embedded->by_file, (char *)location->file,
                            hot = g_memdup2(&(struct hot_file){location}, sizeof *hot));
    hot->weight_ns += weight_ns;
}

/* The user's own files come first, and then the hottest. */
static int compare_hot_files(const void *left, const void *right) {
    const struct hot_file *a = left, *b = right;
    return a->location->is_library - b->location->is_library ?: ORDER_OF(b->weight_ns, a->weight_ns) ?: strcmp(a->location->file, b->location->file);
}

/* Any binary on the host can name any file as its source, and reports are shared, so other files are not embedded. */
static bool is_not_source(const char *path) {
    g_autofree char *real = realpath(path, NULL);
    return real && !g_regex_match_simple("^/usr/include/|\\.(" SOURCE_SUFFIXES ")$", real,
                                         G_REGEX_CASELESS | G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0);
}

/* Returns the number of bytes added. */
static size_t add_lines(const struct source_location *location, enum source_policy policy, size_t room,
                        json_object *file) {
    g_autoptr(answer) notes = answer_new();
    g_autoptr(source_cache) sources = source_cache_new(notes, policy);
    g_autoptr(json_object) lines = json_object_new_array();
    int64_t built_ns =
        location->symbols->sampled_ns ?: json_object_get_int64(module_symbols_fact(location->symbols, "modified_ns"));
    size_t size = 0;
    const char *text = NULL;
    for (uint32_t line = 1; size <= room && (text = source_cache_line(sources, location->file, line, built_ns));
         line++) {
        json_object_array_add(lines, json_object_new_string(text));
        size += strlen(text) + strlen("\"\",");
    }
    doc_set(file, "note", json_object_get(doc_at(doc_get(notes->quality, "notes"), 0)));
    if (size > room) {
        doc_set_string(file, "note", "this file was left out to keep the report small");
        return 0;
    }
    doc_set(file, "lines", g_steal_pointer(&lines));
    return size;
}

void embedded_sources_describe(const struct embedded_sources *embedded, enum source_policy policy, json_object *list) {
    g_autoptr(GList) all = g_list_sort(g_hash_table_get_values(embedded->by_file), compare_hot_files);
    size_t room = ALL_SIZE_MAX;
    for (const GList *item = all; item && doc_length(list) < FILES_MAX; item = item->next) {
        const struct source_location *location = ((const struct hot_file *)item->data)->location;
        json_object *file = doc_append_map(list);
        doc_set_string(file, "path", location->file);
        if (policy != SOURCES_NONE && is_not_source(location->file))
            doc_set_string(file, "note", "this file was left out, since its name is not that of a source file");
        else
            room -= add_lines(location, policy, room, file);
    }
}
