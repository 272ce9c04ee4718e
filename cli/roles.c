#include "roles.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static char *key_of(json_object *row) {
    g_autoptr(json_object) values = json_object_new_array();
    for (const char *const *key = LIST("role", "function", "module", "file", "line", "event", "time_ns"); *key; key++)
        json_object_array_add(values, json_object_get(doc_get(row, *key)));
    return g_strdup(json_object_to_json_string(values));
}

static json_object *combine(const char *key, json_object *a, json_object *b) {
    if (g_strv_contains(LIST("samples", "self_ns", "total_ns", "switches", "voluntary", "involuntary", "migrations",
                             "running_ns", "waiting_ns", "blocked_ns", "value"),
                        key))
        return a && b ? json_object_new_int64(
                            (int64_t)((uint64_t)json_object_get_int64(a) + (uint64_t)json_object_get_int64(b)))
                      : NULL;
    bool a_is_less = json_object_get_double(a) < json_object_get_double(b);
    if (g_str_has_suffix(key, "_max_ns") || g_str_equal(key, "estimated"))
        return json_object_get(a_is_less ? b : a);
    if (g_strv_contains(LIST("running_share", "supported", "inlined"), key))
        return json_object_get(a_is_less ? a : b);
    if (g_str_equal(key, "note"))
        return json_object_get(a ?: b);
    return json_object_equal(a, b) && !g_strv_contains(LIST("per_op", "ipc"), key) ? json_object_get(a) : NULL;
}

/* Each host's CPU time is what its rows' shares are of. */
static json_object *time_by_role(const struct visit *visits, unsigned count) {
    json_object *totals = json_object_new_object();
    for (const struct visit *visit = visits; visit < visits + count; visit++) {
        json_object *row = visit->link.failure ? NULL : doc_at(visit->answer->rows, 0);
        const char *role = visit->link.host->role ?: "";
        if (doc_double(row, "total_share") > 0)
            doc_set_double(totals, role,
                           doc_double(totals, role) + doc_double(row, "total_ns") / doc_double(row, "total_share"));
    }
    return totals;
}

void roles_merge(struct answer *answer, const struct visit *visits, unsigned count) {
    g_autoptr(json_object) totals = time_by_role(visits, count);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    json_object *merged = json_object_new_array();
    for (size_t i = 0; i < doc_length(answer->rows); i++) {
        g_autofree char *name = key_of(doc_at(answer->rows, i));
        json_object *row = doc_at(answer->rows, i), *sum = g_hash_table_lookup(by_key, name);
        bool is_first = !sum;
        if (is_first)
            g_hash_table_insert(by_key, g_steal_pointer(&name), sum = doc_append_map(merged));
        json_object_object_foreach (row, key, value)
            doc_set(sum, key, is_first ? json_object_get(value) : combine(key, doc_get(sum, key), value));
        doc_set(sum, "host", NULL);
        if (!doc_get(row, "total_share"))
            continue;
        double total_ns = doc_double(totals, doc_string(row, "role") ?: "");
        row_set_share(sum, "share", doc_double(sum, "self_ns"), total_ns);
        row_set_share(sum, "total_share", doc_double(sum, "total_ns"), total_ns);
    }
    doc_set(answer->doc, "rows", answer->rows = merged);
    g_array_remove_index(answer->columns, 0);
}
