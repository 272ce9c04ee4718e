#include "query.h"

#include "paths.h"

struct child *ringside_start(const char *store, const char *const *args) {
    return child_start_joined(ARGS(path_ringside(), args[0], "--store", store), args + 1);
}

struct child *ringside_run(const char *store, const char *const *args) {
    struct child *process = ringside_start(store, args);
    child_wait(process);
    return process;
}

/* In strict mode json-c 0.18 takes every byte beyond ASCII for a control character, so it gets a copy without them. */
static bool is_strict_json(const char *text) {
    g_autofree char *ascii = g_strdup(text);
    for (char *at = ascii; *at; at++)
        if (*at & 0x80)
            *at = '?';
    json_tokener *tokener = json_tokener_new();
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    json_object_put(json_tokener_parse_ex(tokener, ascii, (int)strlen(ascii) + 1));
    bool is_strict = json_tokener_get_error(tokener) == json_tokener_success;
    json_tokener_free(tokener);
    return is_strict;
}

json_object *json_parse(const char *text) {
    return g_utf8_validate(text, -1, NULL) && is_strict_json(text) ? json_tokener_parse(text) : NULL;
}

static json_object *parse_lines(char *text) {
    json_object *head = json_parse(strsep(&text, "\n"));
    if (!head)
        return NULL;
    json_object *rows = json_object_new_array();
    json_object_object_add(head, "rows", rows);
    while (text && *text) {
        json_object *row = json_parse(strsep(&text, "\n"));
        if (!row) {
            json_object_put(head);
            return NULL;
        }
        json_object_array_add(rows, row);
    }
    return head;
}

json_object *query_json(const char *store, const char *const *args) {
    g_autoptr(child) process = child_start_joined(ARGS(path_ringside(), args[0], "--store", store, "--json"), args + 1);
    json_object *result = NULL;
    if (child_wait(process) == 0)
        result = g_str_equal(args[0], "events") ? parse_lines(process->out) : json_parse(process->out);
    if (!result)
        g_printerr("no JSON from 'ringside %s' (status %d): %s%.400s\n", args[0], process->status, process->err,
                   process->out);
    return result;
}

json_object *json_member(json_object *object, const char *key) {
    return json_object_object_get(object, key);
}

int64_t json_int(json_object *object, const char *key) {
    return json_object_get_int64(json_member(object, key));
}

double json_double(json_object *object, const char *key) {
    return json_object_get_double(json_member(object, key));
}

const char *json_text(json_object *object, const char *key) {
    return json_object_get_string(json_member(object, key)) ?: "";
}

size_t json_length(json_object *list) {
    return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

json_object *json_item(json_object *list, size_t index) {
    return index < json_length(list) ? json_object_array_get_idx(list, index) : NULL;
}

json_object *json_find(json_object *list, const char *key, const char *value) {
    for (size_t i = 0; i < json_length(list); i++)
        if (g_str_equal(json_text(json_item(list, i), key), value))
            return json_item(list, i);
    return NULL;
}

int64_t json_sum(json_object *list, const char *key) {
    int64_t sum = 0;
    for (size_t i = 0; i < json_length(list); i++)
        sum += json_int(json_item(list, i), key);
    return sum;
}
