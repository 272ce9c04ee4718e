#include "label.h"

#include "base/error.h"

static int parse_tags(json_object *request, json_object *tags, GError **error) {
    for (size_t i = 0; i < doc_length(doc_get(request, "tag")); i++) {
        const char *tag = json_object_get_string(doc_at(doc_get(request, "tag"), i)), *equals = strchr(tag, '=');
        if (!equals || equals == tag || !g_utf8_validate(tag, equals - tag, NULL))
            return error_set(error, ERROR_USAGE, "--tag: '%s' is not KEY=VALUE", tag);
        g_autofree char *key = g_strndup(tag, (size_t)(equals - tag));
        doc_set_string(tags, key, equals + 1);
    }
    return 0;
}

int label_run(json_object *request, const char *default_name, json_object *description, GError **error) {
    const char *name = doc_string(request, "name");
    if (name && (g_str_equal(name, "last") || !name[strspn(name, "0123456789")]))
        return error_set(error, ERROR_USAGE, "--run would take '%s' for another run; choose a word", name);
    doc_set_string(description, "name", name ?: default_name);
    return parse_tags(request, doc_add_map(description, "tags"), error);
}
