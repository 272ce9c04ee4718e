#include "cli/render/text_layout.h"

#include <sys/ioctl.h>

#include "base/short_name.h"
#include "base/text.h"
#include "base/text_width.h"

/* Stands for a space at which no line may end. Printable text has no control characters. */
#define GLUE '\1'

enum {
    WIDTH_MIN = 40,
    WIDTH_OF_PIPE = 120,
    WIDTH_UNLIMITED = 1 << 28,
    LABEL_WIDTH_MAX = 16
};

static bool keeps_whole;

static struct {
    GPtrArray *full; /* the longest first, since one may hold another */
    GStrv shown;     /* made when first needed */
    int shown_width;
} names;

void text_layout_keep_whole(void) {
    keeps_whole = true;
}

struct text_layout text_layout_of_width(int width) {
    return keeps_whole ? (struct text_layout){WIDTH_UNLIMITED} : (struct text_layout){MAX(width, WIDTH_MIN), true};
}

struct text_layout text_layout_of(FILE *stream) {
    guint64 columns = 0;
    struct winsize size = {0};
    if (!g_ascii_string_to_unsigned(g_getenv("COLUMNS") ?: "", 10, 1, WIDTH_UNLIMITED, &columns, NULL) &&
        ioctl(fileno(stream), TIOCGWINSZ, &size) == 0)
        columns = size.ws_col;
    return columns || keeps_whole ? text_layout_of_width((int)columns) : (struct text_layout){WIDTH_OF_PIPE};
}

static void collect_names(json_object *value, const char *key, GHashTable *found) {
    static const char *const keys[] = {"function", "grown_function", "library_function", "inlined_into", "symbol",
                                       "field",    "metric",         "object",           "benchmark",    "phase",
                                       NULL};
    if (json_object_is_type(value, json_type_string) && json_object_get_string_len(value) > WIDTH_MIN / 2 &&
        g_strv_contains(keys, key))
        g_hash_table_add(found, (char *)json_object_get_string(value));
    for (size_t i = 0; i < doc_length(value); i++)
        collect_names(doc_at(value, i), key, found);
    if (!json_object_is_type(value, json_type_object))
        return;
    bool is_measured = doc_get(value, "unit") || doc_get(value, "ops");
    json_object_object_foreach (value, member_key, member)
        collect_names(member, is_measured && g_str_equal(member_key, "name") ? "metric" : member_key, found);
}

static int compare_lengths(const void *left, const void *right) {
    return (int)strlen(*(char *const *)right) - (int)strlen(*(char *const *)left);
}

void text_layout_learn_names(json_object *doc) {
    g_autoptr(GHashTable) found = g_hash_table_new(g_str_hash, g_str_equal);
    collect_names(doc, "", found);
    g_clear_pointer(&names.full, g_ptr_array_unref);
    names.full = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    names.shown_width = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, found);
    for (void *name = NULL; g_hash_table_iter_next(&each, &name, NULL);)
        g_ptr_array_add(names.full, text_printable(name));
    g_ptr_array_sort(names.full, compare_lengths);
}

static void replace_names(GString *text, struct text_layout layout) {
    int width = layout.width / 3 * 2;
    for (unsigned i = 0; names.full && i < names.full->len; i++) {
        if (!strstr(text->str, names.full->pdata[i]))
            continue;
        if (names.shown_width != width) {
            g_strfreev(names.shown);
            names.shown = short_names((const char *const *)names.full->pdata, NAME_FUNCTION, names.shown_width = width);
        }
        g_autofree char *glued = g_strdelimit(g_strdup(names.shown[i]), " ", GLUE);
        g_string_replace(text, names.full->pdata[i], glued, 0);
    }
}

static char *without_glue(GString *text) {
    return g_strdelimit(g_string_free(text, FALSE), (const char[]){GLUE, 0}, ' ');
}

char *text_layout_shorten(struct text_layout layout, const char *sentence) {
    GString *text = g_string_new(sentence);
    if (text_width(sentence) > layout.width)
        replace_names(text, layout);
    return without_glue(text);
}

/* Keeps together what is in quotes, and a number with its unit. */
static void glue_phrases(char *text) {
    const char *quote_end = text;
    for (char *p = text; *p; p++) {
        if (*p == '\'' && p >= quote_end && (p == text || p[-1] == ' '))
            quote_end = strchr(p + 1, '\'') ?: p;
        bool precedes_unit =
            *p == ' ' && p > text && g_ascii_isdigit(p[-1]) && p[1] != ' ' && strcspn(p + 1, " ,;:.)") <= strlen("µs");
        if (*p == ' ' && (p < quote_end || precedes_unit))
            *p = GLUE;
    }
}

static int label_width(const char *sentence) {
    size_t digits = strspn(sentence, "0123456789");
    if (g_str_has_prefix(sentence, "note: ") || (digits && g_str_has_prefix(sentence + digits, ". ")))
        return (int)MIN(strcspn(sentence, " ") + 1, LABEL_WIDTH_MAX);
    g_autofree char *start = g_strndup(sentence, (gsize)text_fitting_size(sentence, LABEL_WIDTH_MAX));
    const char *gap = g_strrstr(start, "  ");
    return gap ? text_width(start) - text_width(gap + 2) : 0;
}

char *text_layout_wrap(struct text_layout layout, const char *sentence, int indent) {
    if (!layout.is_strict || text_width(sentence) <= layout.width)
        return text_layout_shorten(layout, sentence);
    indent = indent < 0 ? label_width(sentence) : indent;
    g_autoptr(GString) text = g_string_new(sentence);
    replace_names(text, layout);
    glue_phrases(text->str);
    g_auto(GStrv) words = g_strsplit(text->str, " ", -1);
    GString *lines = g_string_new(NULL);
    int column = 0;
    for (char **word = words; *word; word++) {
        int width = text_width(*word), space = word > words;
        if (width && column > indent && column + space + width > layout.width) {
            column = CLAMP(layout.width - width, 0, indent);
            g_string_append_printf(lines, "\n%*s", column, "");
            space = 0;
        }
        g_string_append_printf(lines, "%*s%s", space, "", *word);
        column += space + width;
    }
    return without_glue(lines);
}
