/* Where CPU time went. */
#include "query/analyses.h"
#include "query/grouping.h"
#include "query/profile.h"

struct top_row {
    struct group group;
    const struct site *site;
    int64_t samples, self_ns, total_ns;
    uint64_t last_stack; /* so that recursion counts once */
};

struct top {
    unsigned by;
    struct keymap site_codes, codes, numbers;
    GArray *rows;
    uint64_t stacks;
    int64_t samples, weight_ns;
};

/* A number for the part of a row's key that is about code. */
static uint32_t code_of(struct top *top, const struct site *site) {
    if (!(top->by & (BY_FUNCTION | BY_MODULE)))
        return 0;
    uint32_t *known = keymap_at(&top->site_codes, (uintptr_t)site, 0);
    if (!*known) {
        uint32_t *code =
            keymap_at(&top->codes, (uintptr_t)site->module, top->by & BY_FUNCTION ? (uintptr_t)site->function : 0);
        *known = *code = *code ?: (uint32_t)top->codes.count;
    }
    return *known;
}

static void add_stack(void *context, const struct stack_tally *tally) {
    struct top *top = context;
    struct group group = group_of(top->by, tally->actor, tally->cpu, true);
    top->stacks++;
    top->samples += tally->samples;
    top->weight_ns += tally->weight_ns;
    for (unsigned i = 0; i < tally->depth; i++) {
        uint32_t *number = keymap_at(&top->numbers, group_key(group), code_of(top, tally->sites[i]));
        if (!*number)
            *number = g_array_append_vals(top->rows, &(struct top_row){group, tally->sites[i]}, 1)->len;
        struct top_row *row = &g_array_index(top->rows, struct top_row, *number - 1);
        if (i == 0) {
            row->samples += tally->samples;
            row->self_ns += tally->weight_ns;
        }
        row->total_ns += row->last_stack == top->stacks ? 0 : tally->weight_ns;
        row->last_stack = top->stacks;
    }
}

static void describe(const struct top *top, const struct top_row *totals, json_object *row) {
    group_describe(totals->group, top->by, row);
    if (top->by & BY_FUNCTION)
        doc_set_string(row, "function", totals->site->function);
    if (top->by & (BY_FUNCTION | BY_MODULE))
        doc_set_string(row, "module", totals->site->module);
    doc_set_int(row, "samples", totals->samples);
    doc_set_int(row, "self_ns", totals->self_ns);
    doc_set_int(row, "total_ns", totals->total_ns);
    row_set_share(row, "share", (double)totals->self_ns, (double)top->weight_ns);
    row_set_share(row, "total_share", (double)totals->total_ns, (double)top->weight_ns);
}

static void add_columns(unsigned by, struct answer *answer) {
    bool of_code = by & (BY_FUNCTION | BY_MODULE);
    ANSWER_COLUMNS(answer, {"share", "SELF", COLUMN_SHARE}, {"total_share", of_code ? "TOTAL" : NULL, COLUMN_SHARE},
                   {"self_ns", "TIME", COLUMN_DURATION}, {"total_ns", NULL, COLUMN_DURATION},
                   {"samples", "SAMPLES", COLUMN_COUNT});
    grouping_add_columns(by, answer);
    if (of_code)
        ANSWER_COLUMNS(answer, {"module", "MODULE", COLUMN_TEXT});
    if (by & BY_FUNCTION)
        ANSWER_COLUMNS(answer, {"function", "FUNCTION", COLUMN_TEXT});
}

int query_top(json_object *request, struct answer *answer, GError **error) {
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct top_row));
    struct top top = {.rows = rows};
    g_autoptr(scope) scope = NULL;
    int r = grouping_parse(request, BY_FUNCTION | BY_MODULE | BY_TASK | BY_CPU, BY_FUNCTION, &top.by, error)
                ?: scope_open(request, RING_BIT(RING_SAMPLES), answer, &scope, error);
    if (r < 0)
        return r;
    g_autoptr(namer) namer = namer_new(scope->store, answer);
    profile_read(scope, namer, add_stack, &top);
    scope_finish(scope);
    keymap_clear(&top.site_codes);
    keymap_clear(&top.codes);
    keymap_clear(&top.numbers);

    doc_set_int(answer->quality, "samples", top.samples);
    add_columns(top.by, answer);
    for (unsigned i = 0; i < rows->len; i++)
        describe(&top, &g_array_index(rows, struct top_row, i), doc_append_map(answer->rows));
    ROWS_SORT(answer->rows, "-samples", "-total_ns", "function", "module", "pid", "tid", "cpu");
    return 0;
}
