#include "query/profile/top.h"

#include <sys/stat.h>

#include "base/error.h"
#include "base/order.h"
#include "base/u128_map.h"
#include "query/plan/plan_open.h"
#include "query/profile/function_lookup.h"
#include "query/profile/stack_aggregate.h"

#define CACHE_LIFETIME_NS (60 * NS_PER_S)

#define GOLDEN_RATIO_64 UINT64_C(0x9e3779b97f4a7c15)
enum {
    RECENT_ROW_BITS = 14
};

/* Spares most frames two searches. */
struct recent_row {
    const struct source_location *location;
    uint64_t group_key;
    uint32_t number;
};

struct top {
    struct top_result *result;
    bool own_code;
    struct recent_row *recent;
    struct group group; /* of the current stack */
    uint64_t group_key;
    struct u128_map location_codes, places, codes, numbers, function_samples;
    uint64_t stacks;
    int64_t samples_of_cycles;
};

static uint32_t number_of(struct u128_map *map, uint64_t a, uint64_t b) {
    uint32_t *number = u128_map_at(map, a, b);
    return *number = *number ?: (uint32_t)map->count;
}

/* Numbers the code part of a row's key. Code without a source line is keyed by its function. */
static uint32_t code_of(struct top *top, const struct source_location *location) {
    if (!(top->result->by & BY_CODE))
        return 0;
    uint32_t *known = u128_map_at(&top->location_codes, (uintptr_t)location, 0);
    if (*known)
        return *known;
    bool by_line = top->result->by & BY_LINE && location->file,
         by_function = top->result->by & BY_FUNCTION || (top->result->by & BY_LINE && !by_line);
    uint64_t line = by_line ? number_of(&top->places, (uintptr_t)location->file, location->line) : 0;
    uint64_t module = by_function || top->result->by & BY_MODULE
                          ? number_of(&top->places, (uintptr_t)location->module, UINT64_MAX)
                          : 0;
    return *known = number_of(&top->codes, line << 32 | module, by_function ? (uintptr_t)location->function : 0);
}

/* A line may be in several functions or binaries. Its row names the one with most of its own samples, or without any,
 * of its callees', regardless of read order. */
static void choose_function(struct top *top, uint32_t number, const struct source_location *location, int64_t samples,
                            bool is_self) {
    struct top_row *row = &g_array_index(top->result->rows, struct top_row, number - 1);
    if (row->has_self && !is_self)
        return;
    if (is_self && !row->has_self)
        row->location_samples = row->line_samples = 0;
    row->has_self = is_self;
    uint64_t module = number_of(&top->places, (uintptr_t)location->module, UINT64_MAX);
    uint32_t *sum =
        u128_map_at(&top->function_samples, (2 * module + is_self) << 32 | number, (uintptr_t)location->function);
    *sum += (uint32_t)samples;
    row->line_samples += (uint32_t)samples;
    if (*sum > row->location_samples ||
        (*sum == row->location_samples && (g_strcmp0(location->function, row->location->function)
                                               ?: g_strcmp0(location->module, row->location->module)) < 0)) {
        row->location = location;
        row->location_samples = *sum;
    }
}

static uint32_t row_number(struct top *top, const struct source_location *location) {
    struct recent_row *recent =
        &top->recent[((uintptr_t)location + top->group_key) * GOLDEN_RATIO_64 >> (64 - RECENT_ROW_BITS)];
    if (G_LIKELY(recent->location == location && recent->group_key == top->group_key))
        return recent->number;
    uint32_t *number = u128_map_at(&top->numbers, top->group_key, code_of(top, location));
    if (!*number)
        *number = g_array_append_vals(top->result->rows, &(struct top_row){top->group, location}, 1)->len;
    *recent = (struct recent_row){location, top->group_key, *number};
    return *number;
}

static void charge(struct top *top, const struct stack_totals *totals, const struct source_location *location,
                   bool is_self) {
    uint32_t number = row_number(top, location);
    struct top_row *row = &g_array_index(top->result->rows, struct top_row, number - 1);
    bool is_first = row->last_stack != top->stacks;
    row->samples += (top->result->focus ? is_first : is_self) ? totals->samples : 0;
    row->self_ns += is_self ? totals->weight_ns : 0;
    row->cycles += is_self ? totals->cycles : 0;
    row->total_ns += is_first ? totals->weight_ns : 0;
    row->last_stack = top->stacks;
    row->has_real_frame |= !location->outer;
    if (top->result->by & BY_LINE && !(top->result->by & BY_FUNCTION))
        choose_function(top, number, location, totals->samples, is_self);
}

static void add_neighbours(struct top *top, const struct stack_totals *totals, int self) {
    bool present = false;
    for (int i = 0; i < (int)totals->depth; i++) {
        if (!function_name_matches(totals->locations[i]->function, top->result->focus))
            continue;
        int neighbour = i + top->result->direction;
        if (neighbour >= 0 && neighbour < (int)totals->depth)
            charge(top, totals, totals->locations[neighbour], MIN(i, neighbour) == self);
        top->result->focus_self_ns += i == self ? totals->weight_ns : 0;
        present = true;
    }
    top->result->focus_total_ns += present ? totals->weight_ns : 0;
}

static void add_stack(void *context, const struct stack_totals *full_stack) {
    struct top *top = context;
    struct stack_totals totals = top->own_code ? stack_totals_own_part(*full_stack) : *full_stack;
    top->stacks++;
    top->group = group_of(top->result->by, totals.ref, totals.cpu, true);
    top->group_key = group_key(top->group);
    top->result->samples += totals.samples;
    top->samples_of_cycles += totals.cycles ? totals.samples : 0;
    top->result->weight_ns += totals.weight_ns;
    unsigned self = 0;
    while (!top->result->charges_inlined && totals.locations[self]->outer)
        self++;
    if (top->result->focus) {
        add_neighbours(top, &totals, (int)self);
        return;
    }
    top->result->inlined_ns += self ? totals.weight_ns : 0;
    for (unsigned i = 0; i < (top->result->by & BY_CODE ? totals.depth : self + 1); i++)
        charge(top, &totals, totals.locations[i], i == self);
}

struct top_cache {
    struct store *store;
    struct answer *notes; /* the symbolizer's */
    struct symbolizer *symbolizer;
    struct timespec archived; /* when the archive had last changed */
    int64_t made_ns;
};

struct top_cache *top_cache_new(void) {
    return g_new0(struct top_cache, 1);
}

static void clear_cache(struct top_cache *cache) {
    symbolizer_free(cache->symbolizer);
    answer_free(cache->notes);
    store_free(cache->store);
    *cache = (struct top_cache){0};
}

void top_cache_free(struct top_cache *cache) {
    if (cache)
        clear_cache(cache);
    g_free(cache);
}

static int refresh_cache(struct top_cache *cache, const struct request *request, enum symbolize_level level,
                         const struct store *store, GError **error) {
    struct stat archive = {0};
    fstatat(store->fd, STORE_OBJECTS, &archive, 0);
    if (cache->symbolizer && clock_now_ns() - cache->made_ns < CACHE_LIFETIME_NS &&
        archive.st_mtim.tv_sec == cache->archived.tv_sec && archive.st_mtim.tv_nsec == cache->archived.tv_nsec)
        return 0;
    clear_cache(cache);
    *cache = (struct top_cache){.notes = answer_new(), .archived = archive.st_mtim, .made_ns = clock_now_ns()};
    return store_open(store->path, &cache->store, error)
               ?: symbolizer_new(request, level, cache->store, cache->notes, &cache->symbolizer, error);
}

static enum symbolize_level level_for(const struct request *request, const struct top_result *result) {
    if (request->no_inline)
        return SYMBOLIZE_SYMBOLS;
    if (result->by & BY_LINE)
        return SYMBOLIZE_LINES;
    if (request->top.own_code)
        return SYMBOLIZE_OWN_LINES;
    return result->by & BY_FUNCTION || result->focus ? SYMBOLIZE_OWN_INLINES : SYMBOLIZE_SYMBOLS;
}

static int choose_keys(const struct request *request, struct top_result *result, GError **error) {
    if (request->top.callers && request->top.callees)
        return error_set(error, ERROR_USAGE, "--callers and --callees exclude each other");
    result->focus = request->top.callers ?: request->top.callees;
    result->direction = request->top.callers ? 1 : -1;
    result->by = request_grouping(request, BY_FUNCTION);
    result->by |= result->focus && !(result->by & BY_CODE) ? BY_FUNCTION : 0;
    result->charges_inlined = result->by & BY_LINE || request->top.charges_inlined;
    if (request->no_inline && result->charges_inlined)
        return error_set(error, ERROR_USAGE, "--no-inline cannot be used with --inline or --by line; see --own-code");
    return 0;
}

static int compare_code(const struct source_location *a, const struct source_location *b, unsigned by) {
    int order = by & BY_LINE ? g_strcmp0(a->file, b->file) ?: a->file ? ORDER_OF(a->line, b->line) : 0 : 0;
    if (order == 0 && by & (BY_FUNCTION | BY_LINE))
        order = g_strcmp0(a->function, b->function);
    return order == 0 && by & BY_CODE ? g_strcmp0(a->module, b->module) : order;
}

static int compare_rows(const void *left, const void *right, void *context) {
    const struct top_result *result = context;
    const struct top_row *a = left, *b = right;
    int order = result->focus ? ORDER_OF(b->total_ns, a->total_ns) : ORDER_OF(b->self_ns, a->self_ns);
    order = order ?: ORDER_OF(b->samples, a->samples);
    order = order ?: ORDER_OF(b->total_ns, a->total_ns);
    order = order ?: compare_code(a->location, b->location, result->by);
    if (order)
        return order;
    const struct task_info *first = group_shown_task(a->group), *second = group_shown_task(b->group);
    order = ORDER_OF(first->pid, second->pid);
    if (order == 0 && result->by & BY_THREAD)
        order = ORDER_OF(first->tid, second->tid);
    return order ?: ORDER_OF(a->group.cpu, b->group.cpu);
}

static void read_rows(struct top_result *result, struct symbolizer *symbolizer, bool own_code) {
    g_autofree struct recent_row *recent = g_new0(struct recent_row, 1 << RECENT_ROW_BITS);
    struct top top = {result, own_code, recent};
    stack_aggregate(result->plan, symbolizer, add_stack, &top);
    plan_finish(result->plan);
    result->has_cycles = result->samples && top.samples_of_cycles == result->samples;
    u128_map_clear(&top.location_codes);
    u128_map_clear(&top.places);
    u128_map_clear(&top.codes);
    u128_map_clear(&top.numbers);
    u128_map_clear(&top.function_samples);
    for (unsigned i = 0; result->by & BY_LINE && i < result->rows->len; i++)
        if (g_array_index(result->rows, struct top_row, i).samples)
            symbolizer_explain_line(symbolizer, g_array_index(result->rows, struct top_row, i).location);
    g_array_sort_with_data(result->rows, compare_rows, result);
}

int top_analyze(const struct request *request, struct top_cache *cache, struct answer *answer,
                struct top_result **ret_result, GError **error) {
    g_autoptr(top_result) result = g_new0(struct top_result, 1);
    result->rows = g_array_new(FALSE, FALSE, sizeof(struct top_row));
    int r = choose_keys(request, result, error);
    r = r
            ?: plan_open_with_rollups(request, RING_BIT(RING_SAMPLES), rollup_needs_of_profile(result->by), answer,
                                      &result->plan, error);
    if (r != 0)
        return r;
    enum symbolize_level level = level_for(request, result);
    r = cache ? refresh_cache(cache, request, level, result->plan->store, error)
              : symbolizer_new(request, level, result->plan->store, answer, &result->symbolizer, error);
    struct symbolizer *symbolizer = cache ? cache->symbolizer : result->symbolizer;
    if (r == 0 && result->focus)
        r = function_name_resolve(result->plan, symbolizer, result->focus, &result->focus, error);
    if (r != 0)
        return r;
    read_rows(result, symbolizer, request->top.own_code);
    doc_set_int(answer->quality, "samples", result->samples);
    if (cache)
        answer_take_notes(answer, cache->notes);
    *ret_result = g_steal_pointer(&result);
    return 0;
}

void top_result_free(struct top_result *result) {
    if (!result)
        return;
    g_array_unref(result->rows);
    symbolizer_free(result->symbolizer);
    query_plan_free(result->plan);
    g_free(result);
}
