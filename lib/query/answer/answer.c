#include "query/answer/answer.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/order.h"

static const char *column_kind_name(enum column_kind kind) {
    static const char *const names[COLUMN_KIND_COUNT] = {"text",   "remark", "source",   "function", "time", "id",
                                                         "figure", "count",  "duration", "share",    "real", "ratio"};
    return names[kind];
}

enum column_kind column_kind_named(const char *name) {
    for (enum column_kind kind = 0; kind < COLUMN_KIND_COUNT; kind++)
        if (g_strcmp0(name, column_kind_name(kind)) == 0)
            return kind;
    return COLUMN_TEXT;
}

struct answer *answer_new(void) {
    struct answer *answer = g_new0(struct answer, 1);
    answer->doc = json_object_new_object();
    answer->window = doc_add_map(answer->doc, "window");
    answer->quality = doc_add_map(answer->doc, "quality");
    answer->rows = doc_add_list(answer->doc, "rows");
    answer->columns = g_array_new(TRUE, FALSE, sizeof(struct column));
    doc_set(answer->window, "start", NULL);
    doc_set(answer->window, "end", NULL);
    doc_set(answer->quality, "sample_event", NULL);
    doc_set_int(answer->quality, "lost_events", 0);
    doc_add_list(answer->quality, "gaps");
    doc_set_int(answer->quality, "truncated_stacks", 0);
    doc_set_int(answer->quality, "unresolved_frames", 0);
    doc_add_list(answer->quality, "notes");
    return answer;
}

void answer_free(struct answer *answer) {
    if (!answer)
        return;
    if (answer->stream)
        answer->stream->free(answer->stream);
    json_object_put(answer->doc);
    g_array_unref(answer->columns);
    g_clear_pointer(&answer->hidden_functions, g_ptr_array_unref);
    g_free(answer);
}

void answer_add_columns(struct answer *answer, const struct column *columns) {
    for (; columns->key; columns++)
        g_array_append_vals(answer->columns, columns, 1);
}

const struct column *column_find(const struct column *columns, const char *key) {
    for (; columns && columns->key; columns++)
        if (g_str_equal(columns->key, key))
            return columns;
    return NULL;
}

void answer_pick_columns(struct answer *answer, const struct column *columns, const char *const *keys) {
    for (; *keys; keys++) {
        bool is_hidden = **keys == '-';
        struct column column = *column_find(columns, *keys + is_hidden);
        column.title = is_hidden ? NULL : column.title;
        g_array_append_val(answer->columns, column);
    }
}

void answer_describe_columns(const struct answer *answer, json_object *list) {
    for (const struct column *column = (const void *)answer->columns->data; column && column->key; column++) {
        json_object *entry = doc_append_map(list);
        doc_set_string(entry, "key", column->key);
        doc_set_string(entry, "title", column->title);
        doc_set_string(entry, "kind", column_kind_name(column->kind));
    }
}

void answer_note(struct answer *answer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!answer_has_note(answer, note))
        json_object_array_add(doc_get(answer->quality, "notes"), json_object_new_string(note));
}

bool answer_has_note(const struct answer *answer, const char *note) {
    json_object *notes = doc_get(answer->quality, "notes");
    for (size_t i = 0; i < doc_length(notes); i++)
        if (g_str_equal(json_object_get_string(doc_at(notes, i)), note))
            return true;
    return false;
}

void answer_take_notes(struct answer *answer, const struct answer *other) {
    json_object *notes = doc_get(other->quality, "notes");
    for (size_t i = 0; i < doc_length(notes); i++)
        answer_note(answer, "%s", json_object_get_string(doc_at(notes, i)));
}

unsigned answer_limit_rows(struct answer *answer, unsigned count) {
    unsigned wanted = answer->rows_wanted ? (unsigned)MIN(count, answer->rows_wanted) : count;
    answer->rows_left_out = count - wanted;
    return wanted;
}

void answer_add_sample_events(struct answer *answer, const char *names) {
    if (!names || doc_is(answer->quality, "sample_event", names))
        return;
    g_auto(GStrv) added = g_strsplit(names, ", ", -1);
    for (char **name = added; *name; name++) {
        const char *known = doc_string(answer->quality, "sample_event");
        g_auto(GStrv) each = g_strsplit(known ?: "", ", ", -1);
        g_autofree char *all = known ? g_strconcat(known, ", ", *name, NULL) : g_strdup(*name);
        if (!g_strv_contains((const char *const *)each, *name))
            doc_set_string(answer->quality, "sample_event", all);
    }
}

void answer_set_window(struct answer *answer, int64_t start_ns, int64_t end_ns) {
    g_autofree char *start = clock_format_rfc3339(start_ns), *end = clock_format_rfc3339(end_ns);
    doc_set_string(answer->window, "start", start);
    doc_set_string(answer->window, "end", end);
    doc_set_int(answer->window, "duration_ns", MAX(end_ns - start_ns, 0));
}

static bool sorts_as_text(json_object *value) {
    return json_object_is_type(value, json_type_string) || json_object_is_type(value, json_type_array);
}

static int compare_values(json_object *a, json_object *b) {
    if (sorts_as_text(a) || sorts_as_text(b))
        return g_strcmp0(json_object_get_string(a), json_object_get_string(b));
    double left = json_object_get_double(a), right = json_object_get_double(b);
    return ORDER_OF(left, right);
}

static int compare_notes(const void *left, const void *right) {
    return compare_values(*(json_object *const *)left, *(json_object *const *)right);
}

void answer_sort_notes(struct answer *answer, size_t first) {
    struct array_list *list = json_object_get_array(doc_get(answer->quality, "notes"));
    qsort(list->array + first, list->length - first, sizeof *list->array, compare_notes);
}

static int compare_rows(const void *left, const void *right, void *context) {
    for (const char *const *key = context; *key; key++) {
        bool descending = **key == '-';
        int order = compare_values(doc_get(*(json_object *const *)left, *key + descending),
                                   doc_get(*(json_object *const *)right, *key + descending));
        if (order)
            return descending ? -order : order;
    }
    return 0;
}

void rows_sort(json_object *rows, const char *const *keys) {
    struct array_list *list = json_object_get_array(rows);
    g_qsort_with_data(list->array, (int)list->length, sizeof *list->array, compare_rows, (void *)keys);
}

void row_add(json_object *row, const char *key, int64_t amount) {
    if (!json_object_int_inc(doc_get(row, key), amount))
        doc_set_int(row, key, amount);
}

void row_set_share(json_object *row, const char *key, double part, double whole) {
    doc_set(row, key, whole > 0 ? doc_new_double(part / whole) : NULL);
}

void row_set_if(json_object *row, const char *key, bool is_known, int64_t value) {
    doc_set(row, key, is_known ? json_object_new_int64(value) : NULL);
}

void row_set_address(json_object *row, const char *key, uint64_t address) {
    g_autofree char *text = g_strdup_printf("0x%" PRIx64, address);
    doc_set_string(row, key, text);
}
