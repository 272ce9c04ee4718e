#include "query/profile/top_answer.h"

/* A line counts as of one function if that has this share of it. */
#define ONE_FUNCTION_SHARE 0.95

const struct column top_columns[] = {
    {"share", "SELF", COLUMN_SHARE},
    {"total_share", "TOTAL", COLUMN_SHARE},
    {"self_ns", "TIME", COLUMN_DURATION, MERGE_SUM},
    {"total_ns", "TIME", COLUMN_DURATION, MERGE_SUM},
    {"samples", "SAMPLES", COLUMN_COUNT, MERGE_SUM},
    {"cycles", "CYCLES", COLUMN_COUNT, MERGE_SUM},
    {"file", "LINE", COLUMN_SOURCE},
    {"line"},
    {"module", "MODULE", .merge = MERGE_FIRST},
    {"function", "FUNCTION", COLUMN_FUNCTION, MERGE_FIRST},
    {"inlined", .merge = MERGE_MIN},
    {0},
};

static void describe(const struct top_result *top, const struct top_row *totals, json_object *row) {
    const struct source_location *location = totals->location;
    group_describe(totals->group, top->by, row);
    if (top->by & BY_LINE)
        row_set_line(row, location);
    if (top->by & (BY_FUNCTION | BY_LINE)) {
        doc_set_string(row, "function", location->function);
        doc_set_bool(row, "inlined", !totals->has_real_frame);
    }
    if (top->by & BY_LINE && !(top->by & BY_FUNCTION))
        doc_set_bool(row, "in_other_functions", totals->location_samples < ONE_FUNCTION_SHARE * totals->line_samples);
    if (top->by & BY_CODE)
        doc_set_string(row, "module", location->module);
    doc_set_int(row, "samples", totals->samples);
    doc_set_int(row, "self_ns", totals->self_ns);
    doc_set_int(row, "total_ns", totals->total_ns);
    if (top->has_cycles)
        doc_set_int(row, "cycles", totals->cycles);
    row_set_share(row, "share", (double)totals->self_ns, (double)top->weight_ns);
    row_set_share(row, "total_share", (double)totals->total_ns, (double)top->weight_ns);
}

static void add_columns(const struct top_result *top, struct answer *answer) {
    ANSWER_PICK(answer, top_columns, "share", top->by & BY_CODE ? "total_share" : "-total_share",
                top->focus ? "-self_ns" : "self_ns", top->focus ? "total_ns" : "-total_ns", "samples");
    if (top->has_cycles)
        ANSWER_PICK(answer, top_columns, top->focus ? "-cycles" : "cycles");
    grouping_add_columns(top->by, answer);
    if (top->by & BY_LINE)
        ANSWER_PICK(answer, top_columns, "file", "line");
    if (top->by & BY_CODE)
        ANSWER_PICK(answer, top_columns, top->by & (BY_FUNCTION | BY_MODULE) ? "module" : "-module");
    if (top->by & (BY_FUNCTION | BY_LINE))
        ANSWER_PICK(answer, top_columns, "function", "inlined");
}

static void describe_focus(const struct top_result *top, struct answer *answer) {
    json_object *focus = doc_add_map(answer->doc, top->direction > 0 ? "callers_of" : "callees_of");
    doc_set_string(focus, "function", top->focus);
    doc_set_int(focus, "self_ns", top->focus_self_ns);
    doc_set_int(focus, "total_ns", top->focus_total_ns);
}

static void describe_hidden_rows(const struct top_result *top, unsigned shown, struct answer *answer) {
    const struct top_row *rows = (const void *)top->rows->data;
    int64_t unnamed_samples = 0;
    g_clear_pointer(&answer->hidden_functions, g_ptr_array_unref);
    answer->hidden_functions = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = shown; i < top->rows->len; i++) {
        unnamed_samples += rows[i].location->named ? 0 : rows[i].samples;
        g_ptr_array_add(answer->hidden_functions, g_strdup(rows[i].location->function));
    }
    answer->is_unnamed_negligible = unnamed_samples <= rows[shown - 1].samples;
}

void top_describe(const struct top_result *top, struct answer *answer) {
    if (top->by & BY_FUNCTION && !top->focus && !top->charges_inlined)
        row_set_share(answer->doc, "inlined_share", (double)top->inlined_ns, (double)top->weight_ns);
    if (top->focus)
        describe_focus(top, answer);
    add_columns(top, answer);
    unsigned count = answer_limit_rows(answer, top->rows->len);
    for (unsigned i = 0; i < count; i++)
        describe(top, &g_array_index(top->rows, struct top_row, i), doc_append_map(answer->rows));
    if (count && top->by & (BY_FUNCTION | BY_LINE))
        describe_hidden_rows(top, count, answer);
}

int query_top(const struct request *request, struct answer *answer, GError **error) {
    g_autoptr(top_result) top = NULL;
    int r = top_analyze(request, NULL, answer, &top, error);
    if (r == 0)
        top_describe(top, answer);
    return r;
}
