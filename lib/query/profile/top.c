/* Where CPU time went: by any keys, or among the callers or callees of one function. */
#include "query/profile/top.h"

#include <sys/stat.h>

#include "base/error.h"
#include "query/plan/grouping.h"
#include "query/plan/plan_open.h"
#include "query/profile/function_lookup.h"
#include "query/profile/stack_aggregate.h"

#define BY_CODE (BY_FUNCTION | BY_LINE | BY_MODULE)
#define NAMES_KEPT_NS (60 * NS_PER_S)

struct top_row {
    struct group group;
    const struct source_location *location;
    uint32_t location_samples; /* of a line: those of that location's function */
    int64_t samples, self_ns, total_ns, cycles;
    uint64_t last_stack; /* so that recursion counts once */
    bool has_real_frame;
};

struct top {
    unsigned by;
    bool own_code;
    bool charges_inlined; /* an inlined function has its own time, which is otherwise that of the one that holds it */
    const char *focus;    /* the function whose callers or callees are wanted; or NULL */
    int direction;        /* from it to them in a stack: 1 for callers, -1 for callees */
    struct u128_map location_codes, places, codes, numbers, function_samples;
    GArray *rows;
    uint64_t stacks;
    int64_t samples, weight_ns, inlined_ns, focus_self_ns, focus_total_ns;
    int64_t samples_of_cycles;
};

static uint32_t number_of(struct u128_map *map, uint64_t a, uint64_t b) {
    uint32_t *number = u128_map_at(map, a, b);
    return *number = *number ?: (uint32_t)map->count;
}

/* A number for the part of a row's key that is about code. Code without a line goes by its function. */
static uint32_t code_of(struct top *top, const struct source_location *location) {
    if (!(top->by & BY_CODE))
        return 0;
    uint32_t *known = u128_map_at(&top->location_codes, (uintptr_t)location, 0);
    if (*known)
        return *known;
    bool by_line = top->by & BY_LINE && location->file,
         by_function = top->by & BY_FUNCTION || (top->by & BY_LINE && !by_line);
    uint64_t line = by_line ? number_of(&top->places, (uintptr_t)location->file, location->line) : 0;
    uint64_t module =
        by_function || top->by & BY_MODULE ? number_of(&top->places, (uintptr_t)location->module, UINT64_MAX) : 0;
    return *known = number_of(&top->codes, line << 32 | module, by_function ? (uintptr_t)location->function : 0);
}

/* A line may be in several functions or binaries. Its row names the one with most samples, whichever was read first. */
static void choose_function(struct top *top, uint32_t number, const struct source_location *location, int64_t samples) {
    struct top_row *row = &g_array_index(top->rows, struct top_row, number - 1);
    uint64_t module = number_of(&top->places, (uintptr_t)location->module, UINT64_MAX);
    uint32_t *sum = u128_map_at(&top->function_samples, module << 32 | number, (uintptr_t)location->function);
    *sum += (uint32_t)samples;
    if (*sum > row->location_samples ||
        (*sum == row->location_samples && (g_strcmp0(location->function, row->location->function)
                                               ?: g_strcmp0(location->module, row->location->module)) < 0)) {
        row->location = location;
        row->location_samples = *sum;
    }
}

static void charge(struct top *top, const struct stack_totals *totals, const struct source_location *location,
                   bool is_self) {
    struct group group = group_of(top->by, totals->ref, totals->cpu, true);
    uint32_t *number = u128_map_at(&top->numbers, group_key(group), code_of(top, location));
    if (!*number)
        *number = g_array_append_vals(top->rows, &(struct top_row){group, location}, 1)->len;
    struct top_row *row = &g_array_index(top->rows, struct top_row, *number - 1);
    bool is_first = row->last_stack != top->stacks;
    row->samples += (top->focus ? is_first : is_self) ? totals->samples : 0;
    row->self_ns += is_self ? totals->weight_ns : 0;
    row->cycles += is_self ? totals->cycles : 0;
    row->total_ns += is_first ? totals->weight_ns : 0;
    row->last_stack = top->stacks;
    row->has_real_frame |= !location->outer;
    if (top->by & BY_LINE && !(top->by & BY_FUNCTION))
        choose_function(top, *number, location, totals->samples);
}

static void add_neighbours(struct top *top, const struct stack_totals *totals, int self) {
    bool present = false;
    for (int i = 0; i < (int)totals->depth; i++) {
        if (!function_name_matches(totals->locations[i]->function, top->focus))
            continue;
        int neighbour = i + top->direction;
        if (neighbour >= 0 && neighbour < (int)totals->depth)
            charge(top, totals, totals->locations[neighbour], MIN(i, neighbour) == self);
        top->focus_self_ns += i == self ? totals->weight_ns : 0;
        present = true;
    }
    top->focus_total_ns += present ? totals->weight_ns : 0;
}

static void add_stack(void *context, const struct stack_totals *whole) {
    struct top *top = context;
    struct stack_totals totals = top->own_code ? profile_own_part(*whole) : *whole;
    top->stacks++;
    top->samples += totals.samples;
    top->samples_of_cycles += totals.cycles ? totals.samples : 0;
    top->weight_ns += totals.weight_ns;
    unsigned self = 0;
    while (!top->charges_inlined && totals.locations[self]->outer)
        self++;
    if (top->focus) {
        add_neighbours(top, &totals, (int)self);
        return;
    }
    top->inlined_ns += self ? totals.weight_ns : 0;
    for (unsigned i = 0; i < (top->by & BY_CODE ? totals.depth : self + 1); i++)
        charge(top, &totals, totals.locations[i], i == self);
}

static bool has_cycles(const struct top *top) {
    return top->samples && top->samples_of_cycles == top->samples;
}

static void describe(const struct top *top, const struct top_row *totals, json_object *row) {
    const struct source_location *location = totals->location;
    group_describe(totals->group, top->by, row);
    if (top->by & BY_LINE)
        row_set_line(row, location);
    if (top->by & (BY_FUNCTION | BY_LINE)) {
        doc_set_string(row, "function", location->function);
        doc_set_bool(row, "inlined", !totals->has_real_frame);
    }
    if (top->by & BY_CODE)
        doc_set_string(row, "module", location->module);
    doc_set_int(row, "samples", totals->samples);
    doc_set_int(row, "self_ns", totals->self_ns);
    doc_set_int(row, "total_ns", totals->total_ns);
    if (has_cycles(top))
        doc_set_int(row, "cycles", totals->cycles);
    row_set_share(row, "share", (double)totals->self_ns, (double)top->weight_ns);
    row_set_share(row, "total_share", (double)totals->total_ns, (double)top->weight_ns);
}

static void add_columns(const struct top *top, struct answer *answer) {
    ANSWER_COLUMNS(answer, {"share", "SELF", COLUMN_SHARE},
                   {"total_share", top->by & BY_CODE ? "TOTAL" : NULL, COLUMN_SHARE},
                   {"self_ns", top->focus ? NULL : "TIME", COLUMN_DURATION},
                   {"total_ns", top->focus ? "TIME" : NULL, COLUMN_DURATION}, {"samples", "SAMPLES", COLUMN_COUNT});
    if (has_cycles(top))
        ANSWER_COLUMNS(answer, {"cycles", top->focus ? NULL : "CYCLES", COLUMN_COUNT});
    grouping_add_columns(top->by, answer);
    if (top->by & BY_LINE)
        ANSWER_COLUMNS(answer, {"file", "LINE", COLUMN_SOURCE}, {"line"});
    if (top->by & BY_CODE)
        ANSWER_COLUMNS(answer, {"module", top->by & (BY_FUNCTION | BY_MODULE) ? "MODULE" : NULL});
    if (top->by & (BY_FUNCTION | BY_LINE))
        ANSWER_COLUMNS(answer, {"function", "FUNCTION", COLUMN_FUNCTION}, {"inlined"});
}

static int parse(json_object *request, struct top *top, enum symbolize_level *ret_naming, GError **error) {
    const char *callers = doc_string(request, "callers"), *callees = doc_string(request, "callees");
    if (callers && callees)
        return error_set(error, ERROR_USAGE, "--callers and --callees exclude each other");
    top->focus = callers ?: callees;
    top->direction = callers ? 1 : -1;
    top->own_code = doc_bool(request, "own-code");
    int r = grouping_parse(request, BY_CODE | BY_TASK | BY_CPU, BY_FUNCTION, &top->by, error);
    top->by |= top->focus && !(top->by & BY_CODE) ? BY_FUNCTION : 0;
    *ret_naming = top->by & BY_LINE                     ? NAME_LINES
                  : top->own_code                       ? NAME_OWN_LINES
                  : top->by & BY_FUNCTION || top->focus ? NAME_OWN_INLINES
                                                        : NAME_SYMBOLS;
    top->charges_inlined = top->by & BY_LINE || doc_bool(request, "inline");
    if (doc_bool(request, "no-inline") && top->charges_inlined)
        return error_set(error, ERROR_USAGE, "--no-inline goes with neither --inline nor --by line; see --own-code");
    *ret_naming = doc_bool(request, "no-inline") ? NAME_SYMBOLS : *ret_naming;
    return r;
}

static void top_clear(struct top *top) {
    u128_map_clear(&top->location_codes);
    u128_map_clear(&top->places);
    u128_map_clear(&top->codes);
    u128_map_clear(&top->numbers);
    u128_map_clear(&top->function_samples);
    g_array_unref(top->rows);
}

static void describe_focus(const struct top *top, struct answer *answer) {
    json_object *focus = doc_add_map(answer->doc, top->direction > 0 ? "callers_of" : "callees_of");
    doc_set_string(focus, "function", top->focus);
    doc_set_int(focus, "self_ns", top->focus_self_ns);
    doc_set_int(focus, "total_ns", top->focus_total_ns);
}

struct top_names {
    struct store *store;
    struct answer *notes; /* the symbolizer's */
    struct symbolizer *symbolizer;
    struct timespec archived; /* when the archive had last changed */
    int64_t made_ns;
};

struct top_names *top_names_new(void) {
    return g_new0(struct top_names, 1);
}

static void forget_names(struct top_names *names) {
    symbolizer_free(names->symbolizer);
    answer_free(names->notes);
    store_free(names->store);
    *names = (struct top_names){0};
}

void top_names_free(struct top_names *names) {
    if (names)
        forget_names(names);
    g_free(names);
}

static int renew_names(struct top_names *names, json_object *request, enum symbolize_level symbolize_level,
                       const struct store *store, GError **error) {
    struct stat archive = {0};
    fstatat(store->fd, STORE_OBJECTS, &archive, 0);
    if (names->symbolizer && clock_now_ns() - names->made_ns < NAMES_KEPT_NS &&
        archive.st_mtim.tv_sec == names->archived.tv_sec && archive.st_mtim.tv_nsec == names->archived.tv_nsec)
        return 0;
    forget_names(names);
    *names = (struct top_names){.notes = answer_new(), .archived = archive.st_mtim, .made_ns = clock_now_ns()};
    return store_open(store->path, &names->store, error)
               ?: symbolizer_new(request, symbolize_level, names->store, names->notes, &names->symbolizer, error);
}

int query_top(json_object *request, struct answer *answer, GError **error) {
    return query_top_again(request, NULL, answer, error);
}

int query_top_again(json_object *request, struct top_names *names, struct answer *answer, GError **error) {
    __attribute__((cleanup(top_clear))) struct top top = {.rows = g_array_new(FALSE, FALSE, sizeof(struct top_row))};
    g_autoptr(query_plan) plan = NULL;
    g_autoptr(symbolizer) own_symbolizer = NULL;
    enum symbolize_level symbolize_level = NAME_SYMBOLS;
    int r = parse(request, &top, &symbolize_level, error)
                ?: plan_open(request, RING_BIT(RING_SAMPLES), answer, &plan, error);
    if (r == 0)
        r = names ? renew_names(names, request, symbolize_level, plan->store, error)
                  : symbolizer_new(request, symbolize_level, plan->store, answer, &own_symbolizer, error);
    struct symbolizer *symbolizer = names ? names->symbolizer : own_symbolizer;
    if (r == 0 && top.focus)
        r = function_name_resolve(plan, symbolizer, top.focus, &top.focus, error);
    if (r != 0)
        return r;
    stack_aggregate(plan, symbolizer, add_stack, &top);
    plan_finish(plan);

    doc_set_int(answer->quality, "samples", top.samples);
    if (top.by & BY_FUNCTION && !top.focus && !top.charges_inlined)
        row_set_share(answer->doc, "inlined_share", (double)top.inlined_ns, (double)top.weight_ns);
    if (top.focus)
        describe_focus(&top, answer);
    add_columns(&top, answer);
    for (unsigned i = 0; i < top.rows->len; i++) {
        const struct top_row *row = &g_array_index(top.rows, struct top_row, i);
        if (top.by & BY_LINE && row->samples)
            symbolizer_explain_line(symbolizer, row->location);
        describe(&top, row, doc_append_map(answer->rows));
    }
    json_object *notes = names ? doc_get(names->notes->quality, "notes") : NULL;
    for (size_t i = 0; i < doc_length(notes); i++)
        answer_note(answer, "%s", json_object_get_string(doc_at(notes, i)));
    ROWS_SORT(answer->rows, top.focus ? "-total_ns" : "-self_ns", "-samples", "-total_ns", "file", "line", "function",
              "module", "pid", "tid", "cpu");
    return 0;
}
