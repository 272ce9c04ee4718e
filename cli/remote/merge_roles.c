#include "cli/remote/merge_roles.h"

#include <inttypes.h>

/* A line may be in several functions and modules, of which its row names any one. */
static char *key_of(json_object *row, unsigned by) {
    bool by_function = !doc_get(row, "file") || by & BY_FUNCTION;
    g_autoptr(json_object) values = json_object_new_array();
    for (const char *const *key = (const char *const[]){"role", "file", "line", "event", "time_ns", NULL}; *key; key++)
        json_object_array_add(values, json_object_get(doc_get(row, *key)));
    if (by_function)
        json_object_array_add(values, json_object_get(doc_get(row, "function")));
    if (by_function || by & BY_MODULE)
        json_object_array_add(values, json_object_get(doc_get(row, "module")));
    return g_strdup(json_object_to_json_string(values));
}

static json_object *combine(const struct column *column, json_object *a, json_object *b) {
    bool a_is_less = json_object_get_double(a) < json_object_get_double(b);
    switch (column ? column->merge : MERGE_IF_EQUAL) {
    case MERGE_SUM:
        return a && b ? json_object_new_int64(
                            (int64_t)((uint64_t)json_object_get_int64(a) + (uint64_t)json_object_get_int64(b)))
                      : NULL;
    case MERGE_MAX:
        return json_object_get(a_is_less ? b : a);
    case MERGE_MIN:
        return json_object_get(a_is_less ? a : b);
    case MERGE_FIRST:
        return json_object_get(a ?: b);
    case MERGE_IF_EQUAL:
        return json_object_equal(a, b) ? json_object_get(a) : NULL;
    default:
        return NULL;
    }
}

/* For each role: the number of `hosts` that answered, and their CPU time, the denominator of shares. That time is
 * derived from a host's rows, so it is unknown for a host with samples but no row, as with --callees. */
static json_object *describe_roles(const struct host_request *requests, unsigned count) {
    json_object *roles = json_object_new_object();
    for (const struct host_request *request = requests; request < requests + count; request++) {
        if (request->connection.failure)
            continue;
        const char *name = request->connection.host->role ?: "";
        json_object *role = doc_get(roles, name) ?: doc_add_map(roles, name), *row = doc_at(request->answer->rows, 0);
        row_add(role, "hosts", 1);
        if (doc_double(row, "total_share") > 0)
            doc_set_double(role, "cpu_ns",
                           doc_double(role, "cpu_ns") + doc_double(row, "total_ns") / doc_double(row, "total_share"));
        else if (doc_int(request->answer->quality, "samples"))
            doc_set_bool(role, "unknown", true);
    }
    return roles;
}

static void add_row(const struct column *columns, json_object *sum, json_object *row) {
    json_object_object_foreach (row, key, value)
        doc_set(sum, key,
                doc_get(sum, "hosts") ? combine(column_find(columns, key), doc_get(sum, key), value)
                                      : json_object_get(value));
    if (doc_get(row, "event") && !doc_get(row, "value"))
        DOC_SHARE(sum, row, "note");
    doc_set(sum, "host", NULL);
    row_add(sum, "hosts", 1);
}

static void finish_row(json_object *sum, json_object *role) {
    if (json_object_object_get_ex(sum, "total_share", NULL)) {
        double cpu_ns = doc_bool(role, "unknown") ? 0 : doc_double(role, "cpu_ns");
        row_set_share(sum, "share", doc_double(sum, "self_ns"), cpu_ns);
        row_set_share(sum, "total_share", doc_double(sum, "total_ns"), cpu_ns);
    }
    if (!doc_get(sum, "event") || doc_int(sum, "hosts") == doc_int(role, "hosts"))
        return;
    g_autofree char *note =
        g_strdup_printf("only on %" PRId64 " of %" PRId64 " hosts%s%s", doc_int(sum, "hosts"), doc_int(role, "hosts"),
                        doc_string(sum, "note") ? "; " : "", doc_string(sum, "note") ?: "");
    doc_set_string(sum, "note", note);
}

void merge_roles(struct answer *answer, const struct host_request *requests, unsigned count,
                 const struct column *columns, unsigned by) {
    g_autoptr(json_object) roles = describe_roles(requests, count);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    json_object *merged = json_object_new_array();
    for (size_t i = 0; i < doc_length(answer->rows); i++) {
        char *name = key_of(doc_at(answer->rows, i), by);
        json_object *sum = g_hash_table_lookup(by_key, name) ?: doc_append_map(merged);
        g_hash_table_insert(by_key, name, sum);
        add_row(columns, sum, doc_at(answer->rows, i));
    }
    for (size_t i = 0; i < doc_length(merged); i++)
        finish_row(doc_at(merged, i), doc_get(roles, doc_string(doc_at(merged, i), "role") ?: ""));
    doc_set(answer->doc, "rows", answer->rows = merged);
    g_array_remove_index(answer->columns, 0);
}
