#include "cli/render/text_table.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/short_name.h"
#include "base/text.h"
#include "base/text_width.h"
#include "base/units.h"
#include "cli/render/text_value.h"

enum {
    GAP = 2,
    RIVALS_MAX = 200,
    COMPARISONS_MAX = 20000
};

enum fitting {
    FIT_NEVER,
    FIT_TEXT,
    FIT_LIST,
    FIT_PATH,
    FIT_VARIABLE,
    FIT_FUNCTION,
    FIT_BY_WRAPPING
};

/* The width that a column gets before minor ones are left out, and before others are; the least that it gets; and the
 * least in a pipe. */
static const struct widths {
    int wanted, tight, least, in_pipe;
} widths[] = {
    [FIT_NEVER] = {INT_MAX, INT_MAX, INT_MAX, INT_MAX},
    [FIT_TEXT] = {16, 16, SHORT_NAME_WIDTH_MIN, INT_MAX},
    [FIT_LIST] = {24, 16, 12, INT_MAX},
    [FIT_PATH] = {26, 16, 12, INT_MAX},
    [FIT_VARIABLE] = {20, 14, SHORT_NAME_WIDTH_MIN, 40},
    [FIT_FUNCTION] = {34, 26, SHORT_NAME_WIDTH_MIN, 60},
    [FIT_BY_WRAPPING] = {24, 24, 12, INT_MAX},
};

/* The keys of the columns that may be left out, the least telling first. */
static const char *const minor_keys[] = {"cycles",     "samples",     "slice_p50_ns", "page_faults",    "voluntary",
                                         "idle_share", "softirq_ns",  "migrations",   "interrupted_ns", "stolen_ns",
                                         "irq_ns",     "involuntary", "max_ns",       "cpus",           "size",
                                         "usual_ns",   "module",      "tags"};
static const char *const other_keys[] = {"count",      "steal_ns",   "pid",       "delay_p99_ns", "total_share",
                                         "watch_hits", "tids",       "candidate", "candidate_ns", "base",
                                         "base_ns",    "iterations", "start",     "woken_by",     "object",
                                         "blocked_ns", "offset",     "access",    "finding"};

struct table_column {
    const struct column *column;
    GPtrArray *cells; /* one for each row */
    enum fitting fitting;
    int full_width, width, mark_width;
    bool is_left_out;
};

static GPtrArray *left_out;
static const GPtrArray *hidden_functions;

static void table_column_free(void *pointer) {
    struct table_column *column = pointer;
    g_ptr_array_unref(column->cells);
    g_free(column);
}

static char *format_cell(json_object *row, const struct column *column) {
    json_object *value = doc_get(row, column->key);
    if (!value && column->kind == COLUMN_REMARK)
        return g_strdup("");
    if (value && column->kind == COLUMN_SOURCE) {
        g_autofree char *file = text_printable(json_object_get_string(value));
        return g_strdup_printf("%s:%" PRId64, file, doc_int(row, "line"));
    }
    if (value && column->kind == COLUMN_RATIO && doc_is(row, "unit", "ns")) {
        double ns = json_object_get_double(value);
        return ns < NS_PER_US ? g_strdup_printf("%.3g ns", ns) : format_duration(json_object_get_int64(value));
    }
    bool is_time = column->kind == COLUMN_COUNT && doc_is(row, "unit", "ns");
    return text_value(value, is_time ? COLUMN_DURATION : column->kind);
}

static const char *mark_of(const struct column *column, json_object *row) {
    if (column->kind != COLUMN_FUNCTION || !doc_get(row, column->key))
        return "";
    return doc_bool(row, "in_other_functions") ? " and more" : doc_bool(row, "inlined") ? " (inlined)" : "";
}

static bool is_shown(const struct column *column, json_object *rows) {
    for (size_t i = 0; column->title && i < doc_length(rows); i++)
        if ((column->kind != COLUMN_REMARK && column->kind != COLUMN_RATIO) || doc_get(doc_at(rows, i), column->key))
            return true;
    return false;
}

static enum fitting fitting_of(const struct column *column, json_object *rows, bool is_last) {
    if (g_str_equal(column->key, "woken_by") ||
        (column->kind == COLUMN_DURATION &&
         json_object_is_type(doc_get(doc_at(rows, 0), column->key), json_type_array)))
        return FIT_LIST;
    if (column->kind == COLUMN_FUNCTION || g_str_equal(column->key, "function") || g_str_equal(column->key, "field"))
        return FIT_FUNCTION;
    if (g_str_equal(column->key, "object"))
        return FIT_VARIABLE;
    if (is_last && g_str_equal(column->key, "detail"))
        return FIT_BY_WRAPPING;
    if (g_str_equal(column->key, "sparkline"))
        return FIT_NEVER;
    return column->kind == COLUMN_SOURCE ? FIT_PATH : column->kind <= COLUMN_REMARK ? FIT_TEXT : FIT_NEVER;
}

static GPtrArray *table_new(const struct column *columns, json_object *rows) {
    GPtrArray *table = g_ptr_array_new_with_free_func(table_column_free);
    for (const struct column *column = columns; column->key; column++) {
        if (!is_shown(column, rows))
            continue;
        g_autofree char *title = text_printable(column->title);
        struct table_column shown = {column, g_ptr_array_new_null_terminated(0, g_free, TRUE),
                                     .full_width = text_width(title)};
        for (size_t i = 0; i < doc_length(rows); i++) {
            g_ptr_array_add(shown.cells, format_cell(doc_at(rows, i), column));
            int mark_width = text_width(mark_of(column, doc_at(rows, i)));
            shown.full_width = MAX(shown.full_width, text_width(shown.cells->pdata[i]) + mark_width);
            shown.mark_width = MAX(shown.mark_width, mark_width);
        }
        g_ptr_array_add(table, g_memdup2(&shown, sizeof shown));
    }
    for (unsigned i = table->len, wraps = false; i-- > 0;) {
        struct table_column *column = table->pdata[i];
        column->fitting = wraps ? FIT_NEVER : fitting_of(column->column, rows, i + 1 == table->len);
        wraps |= column->fitting == FIT_BY_WRAPPING;
    }
    return table;
}

static int total_width(const GPtrArray *table) {
    int total = -GAP;
    for (unsigned i = 0; i < table->len; i++) {
        const struct table_column *column = table->pdata[i];
        total += column->is_left_out ? 0 : GAP + column->width;
    }
    return total;
}

static void set_left_out(GPtrArray *table, const char *key, bool is_left_out) {
    for (unsigned i = 0; i < table->len; i++)
        if (g_str_equal(((struct table_column *)table->pdata[i])->column->key, key))
            ((struct table_column *)table->pdata[i])->is_left_out = is_left_out;
}

/* Leaves out columns in order until the table fits, and then takes back those for which that has made room. */
static void leave_out(GPtrArray *table, const char *const *keys, size_t count, int width) {
    size_t end = 0;
    while (end < count && total_width(table) > width)
        set_left_out(table, keys[end++], true);
    while (end-- > 0) {
        set_left_out(table, keys[end], false);
        set_left_out(table, keys[end], total_width(table) > width);
    }
    for (unsigned i = 0; i < table->len;) {
        const struct table_column *column = table->pdata[i];
        if (!column->is_left_out) {
            i++;
            continue;
        }
        char *title = (char *)g_intern_string(column->column->title);
        left_out = left_out ?: g_ptr_array_new();
        if (!g_ptr_array_find(left_out, title, NULL))
            g_ptr_array_add(left_out, title);
        g_ptr_array_remove_index(table, i);
    }
}

/* Widens or narrows the columns in turn, until the table has the width or none can change. Functions gain most. */
static void spread(GPtrArray *table, int width) {
    for (int spare = width - total_width(table), before = 0; spare != before;) {
        before = spare;
        for (unsigned i = 0; i < table->len; i++) {
            struct table_column *column = table->pdata[i];
            int step = spare < 0 ? -(column->width - column->mark_width > widths[column->fitting].least)
                                 : MIN(column->fitting == FIT_FUNCTION ? 3 : 1,
                                       MIN(spare, column->full_width - column->width));
            column->width += step;
            spare -= step;
        }
    }
}

static void choose_widths(GPtrArray *table, struct text_layout layout) {
    for (unsigned i = 0; i < table->len; i++) {
        struct table_column *column = table->pdata[i];
        const struct widths *limits = &widths[column->fitting];
        column->width = MIN(column->full_width, layout.is_strict ? limits->wanted : limits->in_pipe);
    }
    if (layout.is_strict)
        leave_out(table, minor_keys, G_N_ELEMENTS(minor_keys), layout.width);
    if (layout.is_strict && total_width(table) > layout.width) {
        for (unsigned i = 0; i < table->len; i++) {
            struct table_column *column = table->pdata[i];
            column->width = MIN(column->width, widths[column->fitting].tight);
        }
        leave_out(table, other_keys, G_N_ELEMENTS(other_keys), layout.width);
    }
    if (layout.is_strict || total_width(table) < layout.width)
        spread(table, layout.width);
}

/* Leaves out whole items, since part of a number would mislead. */
static char *cut_list(const char *list, int width) {
    const char *comma = g_strrstr_len(list, text_fitting_size(list, width - 1), ", ");
    return comma && text_width(list) > width ? g_strdup_printf("%.*s, " ELLIPSIS, (int)(comma - list), list)
                                             : text_cut_end(list, width);
}

/* The cells come first in the result. A function that has no row must not look like one that has. */
static GStrv shorten_functions(const GPtrArray *cells, int width) {
    g_auto(GStrv) alone = short_names((const char *const *)cells->pdata, NAME_FUNCTION, width);
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(cells->len, NULL, TRUE);
    for (unsigned i = 0; i < cells->len; i++)
        g_ptr_array_add(names, cells->pdata[i]);
    for (unsigned i = 0; hidden_functions && i < MIN(hidden_functions->len, COMPARISONS_MAX / (cells->len + 1)) &&
                         names->len < cells->len + RIVALS_MAX;
         i++) {
        const char *hidden = hidden_functions->pdata[i];
        bool is_rival = false;
        for (char **shown = alone; *shown && !is_rival; shown++)
            is_rival = short_name_matches(hidden, *shown);
        if (is_rival)
            g_ptr_array_add(names, (char *)hidden);
    }
    return names->len > cells->len ? short_names((const char *const *)names->pdata, NAME_FUNCTION, width)
                                   : g_steal_pointer(&alone);
}

static GStrv shorten_cells(const struct table_column *column, int width) {
    const char *const *cells = (const char *const *)column->cells->pdata;
    if (column->width < column->full_width && column->fitting == FIT_FUNCTION)
        return shorten_functions(column->cells, width);
    if (column->width < column->full_width && (column->fitting == FIT_VARIABLE || column->fitting == FIT_TEXT))
        return short_names(cells, column->fitting == FIT_TEXT ? NAME_PLAIN : NAME_FUNCTION, width);
    GStrv texts = g_new0(char *, column->cells->len + 1);
    for (unsigned i = 0; i < column->cells->len; i++)
        texts[i] = column->fitting == FIT_PATH   ? text_cut_path(cells[i], width)
                   : column->fitting == FIT_LIST ? cut_list(cells[i], width)
                                                 : g_strdup(cells[i]);
    return texts;
}

/* The title and then the cells, as they are shown. A mark takes its room from the name before it. */
static GPtrArray *fit_cells(const struct table_column *column, json_object *rows) {
    g_auto(GStrv) plain = shorten_cells(column, column->width), marked = NULL;
    GPtrArray *texts = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(texts, text_printable(column->column->title));
    for (unsigned i = 0; i < column->cells->len; i++) {
        const char *mark = mark_of(column->column, doc_at(rows, i));
        if (*mark && !marked)
            marked = shorten_cells(column, column->width - column->mark_width);
        g_ptr_array_add(texts, g_strconcat(*mark ? marked[i] : plain[i], mark, NULL));
    }
    return texts;
}

/* Numbers are aligned at the right. Returns the width taken. */
static int append_column(GPtrArray *lines, const struct table_column *column, json_object *rows, int gap) {
    g_autoptr(GPtrArray) texts = fit_cells(column, rows);
    int width = 0;
    for (unsigned i = 0; i < lines->len; i++)
        width = MAX(width, text_width(texts->pdata[i]));
    for (unsigned i = 0; i < lines->len; i++) {
        int padding = width - text_width(texts->pdata[i]), before = column->column->kind < COLUMN_ID ? 0 : padding;
        g_string_append_printf(lines->pdata[i], "%*s%s%*s", gap + before, "", (char *)texts->pdata[i], padding - before,
                               "");
    }
    return gap + width;
}

GStrv text_table_lines(const struct column *columns, json_object *rows, struct text_layout layout) {
    g_autoptr(GPtrArray) table = table_new(columns, rows), lines = g_ptr_array_new();
    choose_widths(table, layout);
    for (size_t i = 0; doc_length(rows) && i <= doc_length(rows); i++)
        g_ptr_array_add(lines, g_string_new(NULL));
    int wrapped_at = 0;
    for (unsigned i = 0, start = 0; i < table->len; i++) {
        const struct table_column *column = table->pdata[i];
        wrapped_at = column->fitting == FIT_BY_WRAPPING ? (int)start + GAP : 0;
        start += (unsigned)append_column(lines, column, rows, i ? GAP : 0);
    }
    GStrv texts = g_new0(char *, lines->len + 1);
    for (unsigned i = 0; i < lines->len; i++) {
        g_autofree char *line = g_strchomp(g_string_free(lines->pdata[i], FALSE));
        texts[i] = wrapped_at ? text_layout_wrap(layout, line, wrapped_at) : g_steal_pointer(&line);
    }
    return texts;
}

char *text_table_take_left_out(void) {
    g_autoptr(GPtrArray) titles = g_steal_pointer(&left_out);
    return titles ? text_join_some(titles, titles->len) : NULL;
}

void text_table_set_hidden_functions(const GPtrArray *names) {
    hidden_functions = names;
}
