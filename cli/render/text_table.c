#include "cli/render/text_table.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/short_name.h"
#include "base/text.h"
#include "base/text_width.h"
#include "base/units.h"
#include "cli/render/text_value.h"

#define INLINED " (inlined)"

enum {
    GAP = 2
};

enum fitting {
    FIT_NEVER,
    FIT_TEXT,
    FIT_LIST,
    FIT_PATH,
    FIT_FUNCTION,
    FIT_BY_WRAPPING
};

/* The width that a column gets before others are left out, the least that it gets, and the least in a pipe. */
static const struct widths {
    int wanted, least, in_pipe;
} widths[] = {
    [FIT_NEVER] = {INT_MAX, INT_MAX, INT_MAX},
    [FIT_TEXT] = {16, SHORT_NAME_WIDTH_MIN, INT_MAX},
    [FIT_LIST] = {24, 12, INT_MAX},
    [FIT_PATH] = {26, 12, INT_MAX},
    [FIT_FUNCTION] = {34, SHORT_NAME_WIDTH_MIN + sizeof INLINED - 1, 60},
    [FIT_BY_WRAPPING] = {24, 12, INT_MAX},
};

/* The keys of the columns that may be left out, the least telling first. */
static const char *const expendable[] = {"cycles",     "samples",     "slice_p50_ns", "page_faults",    "voluntary",
                                         "idle_share", "softirq_ns",  "migrations",   "interrupted_ns", "stolen_ns",
                                         "irq_ns",     "involuntary", "max_ns",       "cpus",           "size",
                                         "usual_ns",   "module",      "tags",         "count",          "object",
                                         "steal_ns",   "blocked_ns",  "pid",          "delay_p99_ns",   "total_share",
                                         "watch_hits", "tids",        "base",         "base_ns",        "iterations",
                                         "start",      "woken_by",    "offset"};

struct table_column {
    const struct column *column;
    GPtrArray *cells; /* one for each row */
    enum fitting fitting;
    int full_width, width;
};

static GPtrArray *left_out;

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
    return column->kind == COLUMN_FUNCTION && doc_get(row, column->key) && doc_bool(row, "inlined") ? INLINED : "";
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
            int width = text_width(shown.cells->pdata[i]) + text_width(mark_of(column, doc_at(rows, i)));
            shown.full_width = MAX(shown.full_width, width);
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
    for (unsigned i = 0; i < table->len; i++)
        total += GAP + ((struct table_column *)table->pdata[i])->width;
    return total;
}

static void leave_out(GPtrArray *table, const char *key) {
    for (unsigned i = table->len; i-- > 0;) {
        const struct column *column = ((struct table_column *)table->pdata[i])->column;
        if (!g_str_equal(column->key, key))
            continue;
        left_out = left_out ?: g_ptr_array_new();
        if (!g_ptr_array_find(left_out, g_intern_string(column->title), NULL))
            g_ptr_array_add(left_out, (char *)g_intern_string(column->title));
        g_ptr_array_remove_index(table, i);
    }
}

/* Widens or narrows the columns in turn, until the table has the width or none can change. Functions gain most. */
static void spread(GPtrArray *table, int width) {
    for (int spare = width - total_width(table), before = 0; spare != before;) {
        before = spare;
        for (unsigned i = 0; i < table->len; i++) {
            struct table_column *column = table->pdata[i];
            int step = spare < 0 ? -(column->width > widths[column->fitting].least)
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
    for (size_t i = 0; layout.is_strict && i < G_N_ELEMENTS(expendable) && total_width(table) > layout.width; i++)
        leave_out(table, expendable[i]);
    if (layout.is_strict || total_width(table) < layout.width)
        spread(table, layout.width);
}

/* Leaves out whole items, since part of a number would mislead. */
static char *cut_list(const char *list, int width) {
    const char *comma = g_strrstr_len(list, text_fitting_size(list, width - 1), ", ");
    return comma && text_width(list) > width ? g_strdup_printf("%.*s, " ELLIPSIS, (int)(comma - list), list)
                                             : text_cut_end(list, width);
}

static GStrv shorten_cells(const struct table_column *column, int width) {
    const char *const *cells = (const char *const *)column->cells->pdata;
    if (column->width < column->full_width && (column->fitting == FIT_FUNCTION || column->fitting == FIT_TEXT))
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
            marked = shorten_cells(column, column->width - text_width(mark));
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
