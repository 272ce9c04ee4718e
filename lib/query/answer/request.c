#include "query/answer/request.h"

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

int request_choices(json_object *request, const char *key, const char *const *names, unsigned allowed,
                    unsigned fallback, unsigned *ret_bits, GError **error) {
    g_auto(GStrv) words = text_split_list(doc_string(request, key));
    unsigned bits = 0;
    for (char **word = words; *word; word++) {
        g_autoptr(GPtrArray) others = g_ptr_array_new();
        unsigned found = 0;
        for (unsigned i = 0; names[i]; i++) {
            if (!(allowed >> i & 1))
                continue;
            g_ptr_array_add(others, (char *)names[i]);
            found |= g_ascii_strcasecmp(*word, names[i]) == 0 ? 1U << i : 0;
        }
        g_autofree char *choices = text_join_some(others, others->len);
        if (!found)
            return error_set(error, ERROR_USAGE, "--%s: '%s' is not one of %s", key, *word, choices);
        bits |= found;
    }
    *ret_bits = bits ?: fallback;
    return 0;
}

int request_number(json_object *request, const char *key, uint64_t min, uint64_t max, uint64_t *ret_value,
                   GError **error) {
    int r = doc_string(request, key) ? parse_number(doc_string(request, key), min, max, ret_value, error) : 0;
    return r < 0 ? error_prefix(error, r, "--%s: ", key) : 0;
}

int request_duration(json_object *request, const char *key, int64_t *ret_ns, GError **error) {
    int r = doc_string(request, key) ? parse_duration(doc_string(request, key), ret_ns, error) : 0;
    return r < 0 ? error_prefix(error, r, "--%s: ", key) : 0;
}

int request_percentage(json_object *request, const char *key, double *ret_share, GError **error) {
    int r = doc_string(request, key) ? parse_percentage(doc_string(request, key), ret_share, error) : 0;
    return r < 0 ? error_prefix(error, r, "--%s: ", key) : 0;
}
