#include "base/doc.h"

#include <math.h>

#include "base/text.h"

json_object *doc_new_double(double value) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(text, sizeof text, "%.15g", value);
    return isfinite(value) ? json_object_new_double_s(value, text) : NULL;
}

void doc_set(json_object *doc, const char *key, json_object *value) {
    json_object_object_add(doc, key, value);
}

void doc_set_int(json_object *doc, const char *key, int64_t value) {
    doc_set(doc, key, json_object_new_int64(value));
}

void doc_set_bool(json_object *doc, const char *key, bool value) {
    doc_set(doc, key, json_object_new_boolean(value));
}

void doc_set_double(json_object *doc, const char *key, double value) {
    doc_set(doc, key, doc_new_double(value));
}

void doc_set_string(json_object *doc, const char *key, const char *value) {
    doc_set(doc, key, value ? json_object_new_string(value) : NULL);
}

void doc_set_hex(json_object *doc, const char *key, const uint8_t *bytes, size_t size) {
    g_autofree char *text = hex_encode(bytes, size);
    doc_set_string(doc, key, text);
}

void doc_share(json_object *to, json_object *from, const char *const *keys, bool with_absent) {
    for (; *keys; keys++)
        if (with_absent || doc_get(from, *keys))
            doc_set(to, *keys, json_object_get(doc_get(from, *keys)));
}

json_object *doc_add_list(json_object *doc, const char *key) {
    json_object *list = json_object_new_array();
    doc_set(doc, key, list);
    return list;
}

json_object *doc_add_map(json_object *doc, const char *key) {
    json_object *map = json_object_new_object();
    doc_set(doc, key, map);
    return map;
}

json_object *doc_append_map(json_object *list) {
    json_object *map = json_object_new_object();
    json_object_array_add(list, map);
    return map;
}

json_object *doc_get(json_object *doc, const char *key) {
    return json_object_object_get(doc, key);
}

static json_object *get_typed(json_object *doc, const char *key, json_type type) {
    json_object *value = doc_get(doc, key);
    return json_object_is_type(value, type) ? value : NULL;
}

int64_t doc_int(json_object *doc, const char *key) {
    return json_object_get_int64(get_typed(doc, key, json_type_int));
}

double doc_double(json_object *doc, const char *key) {
    return json_object_get_double(get_typed(doc, key, json_type_double) ?: get_typed(doc, key, json_type_int));
}

bool doc_bool(json_object *doc, const char *key) {
    return json_object_get_boolean(get_typed(doc, key, json_type_boolean));
}

const char *doc_string(json_object *doc, const char *key) {
    return json_object_get_string(get_typed(doc, key, json_type_string));
}

char *doc_to_json(json_object *doc) {
    return g_utf8_make_valid(
        json_object_to_json_string_ext(doc, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE), -1);
}

json_object *doc_copy(json_object *doc) {
    json_object *copy = NULL;
    json_object_deep_copy(doc, &copy, NULL);
    return copy;
}

bool doc_is(json_object *doc, const char *key, const char *text) {
    return g_strcmp0(doc_string(doc, key), text) == 0;
}

size_t doc_length(json_object *list) {
    return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

json_object *doc_at(json_object *list, size_t index) {
    return index < doc_length(list) ? json_object_array_get_idx(list, index) : NULL;
}
