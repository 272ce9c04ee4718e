#include "harness/csv.h"

#include <stdbool.h>

#include "base/error.h"

enum {
    FIELDS_MAX = 1024
};

/* NULL if a quote is not closed. */
static char *take_field(const char **text, char separator) {
    g_autoptr(GString) field = g_string_new(NULL);
    const char *at = *text + strspn(*text, " ");
    bool is_quoted = *at == '"';
    for (at += is_quoted; is_quoted; at++) {
        if (!*at)
            return NULL;
        if (*at != '"' || at[1] == '"')
            g_string_append_c(field, *(at += *at == '"'));
        else
            is_quoted = false;
    }
    size_t length = strcspn(at, (const char[]){'\n', separator, '\0'});
    g_autofree char *rest = g_strchomp(g_strndup(at, length));
    *text = at + length;
    return g_strconcat(field->str, rest, NULL);
}

int csv_take_row(const char **text, char separator, GStrv *ret_fields, GError **error) {
    g_autoptr(GStrvBuilder) fields = g_strv_builder_new();
    for (unsigned count = 0; count < FIELDS_MAX; count++, (*text)++) {
        g_autofree char *field = take_field(text, separator);
        if (!field)
            return error_set(error, EBADMSG, "has a quote that is not closed");
        g_strv_builder_add(fields, field);
        if (!**text || **text == '\n') {
            *ret_fields = g_strv_builder_end(fields);
            return 0;
        }
    }
    return error_set(error, E2BIG, "has more than %d fields", FIELDS_MAX);
}
