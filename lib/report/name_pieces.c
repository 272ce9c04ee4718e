#include "report/name_pieces.h"

enum {
    PIECE_MIN = 64
};

static json_object *number_of(GHashTable *numbers, json_object *pieces, const char *start, const char *end) {
    g_autofree char *text = g_strndup(start, (size_t)(end - start));
    size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(numbers, text));
    if (!number) {
        json_object *kept = json_object_new_string(text);
        json_object_array_add(pieces, kept);
        number = doc_length(pieces);
        g_hash_table_insert(numbers, (char *)json_object_get_string(kept), GSIZE_TO_POINTER(number));
    }
    return json_object_new_int64((int64_t)number - 1);
}

/* NULL if it has no long argument. */
static json_object *split(const char *name, GHashTable *numbers, json_object *pieces) {
    json_object *parts = NULL;
    const char *rest = name, *argument = NULL;
    int depth = 0;
    for (const char *at = name; (at = strpbrk(at, "<>(),")); at++) {
        bool opens = *at == '<' || *at == '(';
        if (depth == 1 && !opens && at - argument >= PIECE_MIN) {
            parts = parts ?: json_object_new_array();
            json_object_array_add(parts, json_object_new_string_len(rest, (int)(argument - rest)));
            json_object_array_add(parts, number_of(numbers, pieces, argument, at));
            rest = at;
        }
        depth = opens ? depth + 1 : *at == ',' ? depth : MAX(depth - 1, 0);
        argument = depth == 1 && (opens || *at == ',') ? at + 1 : argument;
    }
    if (parts)
        json_object_array_add(parts, json_object_new_string(rest));
    return parts;
}

void name_pieces_share(json_object *recording) {
    json_object *names = doc_get(recording, "names"), *pieces = doc_add_list(recording, "pieces");
    g_autoptr(GHashTable) numbers = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < doc_length(names); i++) {
        json_object *parts = split(json_object_get_string(doc_at(names, i)) ?: "", numbers, pieces);
        if (parts)
            json_object_array_put_idx(names, i, parts);
    }
}
