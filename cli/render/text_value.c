#include "cli/render/text_value.h"

#include "base/clock.h"
#include "base/idset.h"
#include "base/text.h"
#include "base/units.h"

enum {
    LIST_ITEMS_SHOWN = 8
};

static char *format_list(json_object *list, enum column_kind kind) {
    g_autoptr(idset) ids = idset_new();
    g_autoptr(GPtrArray) items = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < doc_length(list); i++) {
        if (kind == COLUMN_ID)
            idset_add(ids, (uint32_t)json_object_get_int64(doc_at(list, i)));
        else
            g_ptr_array_add(items, text_value(doc_at(list, i), kind));
    }
    if (kind != COLUMN_TEXT)
        return doc_length(list) == 0 ? g_strdup("-")
               : kind == COLUMN_ID   ? idset_format_briefly(ids)
                                     : text_join_some(items, LIST_ITEMS_SHOWN);
    g_ptr_array_add(items, NULL);
    return g_strjoinv(" ", (char **)items->pdata);
}

static char *format_map(json_object *map) {
    g_autoptr(GString) text = g_string_new(NULL);
    json_object_object_foreach (map, key, value)
        g_string_append_printf(text, "%s%s=%s", text->len ? " " : "", key, json_object_get_string(value) ?: "");
    return text_printable(text->str);
}

static char *format_time(const char *rfc3339) {
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(rfc3339, NULL);
    return time ? clock_format_local(g_date_time_to_unix(time) * NS_PER_S) : text_printable(rfc3339);
}

char *text_value(json_object *value, enum column_kind kind) {
    if (!value)
        return g_strdup("-");
    if (json_object_is_type(value, json_type_array))
        return format_list(value, kind);
    if (json_object_is_type(value, json_type_object))
        return format_map(value);
    if (json_object_is_type(value, json_type_boolean))
        return g_strdup(json_object_get_boolean(value) ? "yes" : "no");
    switch (kind) {
    case COLUMN_COUNT:
        return format_count(json_object_get_int64(value));
    case COLUMN_DURATION:
        return format_duration(json_object_get_int64(value));
    case COLUMN_SHARE:
        return g_strdup_printf("%.1f%%", 100 * json_object_get_double(value));
    case COLUMN_REAL:
        return g_strdup_printf("%.2f", json_object_get_double(value));
    case COLUMN_RATIO:
        return g_strdup_printf(ABS(json_object_get_double(value)) < 1e5 ? "%.6g" : "%.0f",
                               json_object_get_double(value));
    case COLUMN_TIME:
        return format_time(json_object_get_string(value));
    default:
        return text_printable(json_object_get_string(value));
    }
}
