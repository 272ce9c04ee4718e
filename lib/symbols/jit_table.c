#include "symbols/jit_table.h"

#include "base/lower_bound.h"
#include "base/order.h"

enum {
    ITEM_MAP_SYMBOL,
    ITEM_DUMP_SYMBOL,
    ITEM_CODE,
    ITEM_PLACES
};

struct jit_table {
    json_object *facts;
    struct bytes storage;
    GArray *symbols;   /* by address */
    uint64_t *max_end; /* for each symbol: the highest end address up to and including it */
    GArray *codes, *places;
    GArray *replacements; /* the codes whose `replaced_lines` is not 0 */
};

static void encode_item(uint64_t kind, uint64_t address, uint64_t extent, int64_t first_ns, int64_t last_ns,
                        struct span payload, struct bytes *out) {
    const uint64_t fields[] = {kind, address, extent, (uint64_t)first_ns, (uint64_t)last_ns, span_left(&payload)};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        bytes_put_number(out, fields[i]);
    bytes_put(out, payload.at, span_left(&payload));
}

void jit_encode_symbol(const struct jit_symbol *symbol, struct bytes *out) {
    encode_item(symbol->from_dump ? ITEM_DUMP_SYMBOL : ITEM_MAP_SYMBOL, symbol->address, symbol->size,
                symbol->earliest_ns, symbol->latest_ns, span_of(symbol->name, strlen(symbol->name) + 1), out);
}

void jit_encode_code(const struct jit_code *code, struct bytes *out) {
    encode_item(ITEM_CODE, code->address, code->replaced_lines, code->before_ns, code->since_ns, code->bytes, out);
}

void jit_encode_place(const struct jit_place *place, uint64_t name, uint64_t file, struct bytes *places) {
    const struct compiled_site *site = &place->site;
    const uint64_t fields[] = {place->kind << 1 | place->is_inlined,
                               name,
                               file,
                               place->line,
                               site->size,
                               site->start,
                               (uint64_t)site->read_ns,
                               site->offset,
                               site->from,
                               site->to};
    for (size_t i = 0; i < (site->size ? G_N_ELEMENTS(fields) : 5); i++)
        bytes_put_number(places, fields[i]);
}

void jit_encode_places(struct span strings, struct span places, struct bytes *out) {
    auto_bytes struct bytes both = {0};
    bytes_put(&both, strings.at, span_left(&strings));
    bytes_put(&both, places.at, span_left(&places));
    encode_item(ITEM_PLACES, 0, span_left(&strings), 0, 0, span_of(both.data, both.size), out);
}

static const char *take_string(struct span *input, struct span strings) {
    uint64_t position = span_number(input);
    return position - 1 < span_left(&strings) && !strings.end[-1] ? (const char *)strings.at + position - 1 : NULL;
}

static void load_places(GArray *places, struct span input, uint64_t strings_size) {
    struct span strings = span_take(&input, strings_size);
    while (span_left(&input) && places->len < JIT_PLACES_MAX) {
        uint64_t kind = span_number(&input);
        struct jit_place place = {(enum place_kind)(uint8_t)(kind >> 1), kind & 1};
        place.name = take_string(&input, strings);
        place.file = take_string(&input, strings);
        place.line = (uint32_t)span_number(&input);
        if ((place.site.size = (uint32_t)span_number(&input))) {
            place.site.start = span_number(&input);
            place.site.read_ns = (int64_t)(span_number(&input) & INT64_MAX);
            place.site.offset = (uint32_t)span_number(&input);
            place.site.from = (uint32_t)span_number(&input);
            place.site.to = (uint32_t)span_number(&input);
        }
        if (!input.failed)
            g_array_append_val(places, place);
    }
}

static void load_item(struct jit_table *table, struct span *input) {
    uint64_t kind = span_number(input), address = span_number(input), extent = span_number(input);
    int64_t first_ns = (int64_t)(span_number(input) & INT64_MAX), last_ns = (int64_t)(span_number(input) & INT64_MAX);
    struct span payload = span_take(input, span_number(input));
    if (kind == ITEM_CODE) {
        struct jit_code code = {address, last_ns, first_ns, extent, payload};
        g_array_append_val(table->codes, code);
        if (code.replaced_lines)
            g_array_append_val(table->replacements, code);
    } else if (kind == ITEM_PLACES) {
        load_places(table->places, payload, extent);
    } else if (kind < ITEM_CODE && span_left(&payload) && payload.end[-1] == '\0') {
        struct jit_symbol symbol = {address,
                                    extent,
                                    first_ns,
                                    last_ns,
                                    (const char *)payload.at,
                                    kind == ITEM_DUMP_SYMBOL,
                                    table->symbols->len};
        g_array_append_val(table->symbols, symbol);
    }
}

static int compare_symbols(const void *left, const void *right) {
    const struct jit_symbol *a = left, *b = right;
    return ORDER_OF(a->address, b->address);
}

struct jit_table *jit_table_load(struct bytes *archived) {
    struct jit_table *table = g_new(struct jit_table, 1);
    *table = (struct jit_table){.storage = *archived,
                                .symbols = g_array_new(FALSE, FALSE, sizeof(struct jit_symbol)),
                                .codes = g_array_new(FALSE, FALSE, sizeof(struct jit_code)),
                                .places = g_array_new(FALSE, FALSE, sizeof(struct jit_place)),
                                .replacements = g_array_new(FALSE, FALSE, sizeof(struct jit_code))};
    *archived = (struct bytes){0};
    struct span input = span_of(table->storage.data, table->storage.size);
    input.failed = doc_decode(&input, &table->facts) < 0;
    while (!input.failed && span_left(&input))
        load_item(table, &input);
    g_array_sort(table->symbols, compare_symbols);
    table->max_end = g_new(uint64_t, table->symbols->len);
    for (unsigned i = 0; i < table->symbols->len; i++) {
        const struct jit_symbol *symbol = &g_array_index(table->symbols, struct jit_symbol, i);
        table->max_end[i] = MAX(i ? table->max_end[i - 1] : 0, symbol->address + symbol->size);
    }
    if (input.failed)
        g_clear_pointer(&table, jit_table_free);
    return table;
}

void jit_table_free(struct jit_table *table) {
    if (!table)
        return;
    json_object_put(table->facts);
    bytes_clear(&table->storage);
    g_array_unref(table->symbols);
    g_array_unref(table->codes);
    g_array_unref(table->places);
    g_array_unref(table->replacements);
    g_free(table->max_end);
    g_free(table);
}

json_object *jit_table_facts(const struct jit_table *table) {
    return table->facts;
}

static int compare_orders(const void *left, const void *right) {
    const struct jit_symbol *a = *(void *const *)left, *b = *(void *const *)right;
    return ORDER_OF(a->order, b->order);
}

/* All symbols that contain an address, in the order in which the JIT wrote them. */
static GPtrArray *symbols_at(const struct jit_table *table, uint64_t address) {
    const struct jit_symbol *all = (const void *)table->symbols->data;
    unsigned low = COUNT_LEADING(at, table->symbols->len, all[at].address <= address);
    GPtrArray *candidates = g_ptr_array_new();
    for (; low > 0 && table->max_end[low - 1] > address; low--)
        if (address - all[low - 1].address < all[low - 1].size)
            g_ptr_array_add(candidates, (void *)&all[low - 1]);
    g_ptr_array_sort(candidates, compare_orders);
    return candidates;
}

/* Whether `event_ns` is at or before `time_ns`. Also narrows the interval for which the result is valid. */
static bool has_passed(struct jit_finding *result, int64_t event_ns, int64_t time_ns) {
    if (event_ns <= time_ns)
        result->from_ns = MAX(result->from_ns, event_ns);
    else
        result->until_ns = MIN(result->until_ns, event_ns);
    return event_ns <= time_ns;
}

/* A perf map may be written long after its code first ran, as Java's is at exit. So an address's first name in a perf
 * map also applies to earlier times. */
static void choose_symbol(struct jit_finding *result, const GPtrArray *candidates, bool from_dump, int64_t time_ns) {
    for (unsigned i = 0; i < candidates->len; i++) {
        const struct jit_symbol *symbol = candidates->pdata[i];
        if (symbol->from_dump != from_dump)
            continue;
        bool may_apply = has_passed(result, symbol->earliest_ns, time_ns);
        if (has_passed(result, symbol->latest_ns, time_ns) || (!result->symbol && !from_dump)) {
            result->symbol = symbol;
            result->in_doubt = false;
        } else if (may_apply && result->symbol) {
            result->in_doubt |= !g_str_equal(symbol->name, result->symbol->name);
        } else if (may_apply) {
            result->symbol = symbol;
        }
    }
}

/* Whether the code was seen to be replaced between the sample and the time when the symbol was written. */
static bool was_replaced(const struct jit_table *table, struct jit_finding *result, uint64_t address, int64_t time_ns) {
    bool replaced = false;
    for (unsigned i = 0; i < table->replacements->len; i++) {
        const struct jit_code *code = &g_array_index(table->replacements, struct jit_code, i);
        if (address - code->address >= JIT_PAGE_SIZE ||
            !(code->replaced_lines >> (address - code->address) / JIT_LINE_SIZE & 1))
            continue;
        if (has_passed(result, code->since_ns, time_ns))
            replaced |= code->before_ns > result->symbol->latest_ns;
        else
            replaced |= code->since_ns < result->symbol->earliest_ns;
    }
    return replaced;
}

struct jit_finding jit_table_find(const struct jit_table *table, uint64_t address, int64_t time_ns) {
    struct jit_finding result = {.from_ns = INT64_MIN, .until_ns = INT64_MAX};
    g_autoptr(GPtrArray) candidates = symbols_at(table, address);
    choose_symbol(&result, candidates, true, time_ns);
    if (!result.symbol)
        choose_symbol(&result, candidates, false, time_ns);
    result.in_doubt |= result.symbol && (!*result.symbol->name || was_replaced(table, &result, address, time_ns));
    int64_t unread_ns = doc_int(table->facts, "unread_since_ns");
    if (result.in_doubt || (unread_ns && has_passed(&result, unread_ns, time_ns)))
        result.symbol = NULL;
    return result;
}

struct span jit_table_code(const struct jit_table *table, uint64_t address, int64_t time_ns) {
    const struct jit_code *best = NULL;
    for (unsigned i = 0; i < table->codes->len; i++) {
        const struct jit_code *code = &g_array_index(table->codes, struct jit_code, i);
        if (address - code->address < span_left(&code->bytes) && code->since_ns <= time_ns &&
            (!best || code->since_ns >= best->since_ns))
            best = code;
    }
    return best ? (struct span){best->bytes.at + (address - best->address), best->bytes.end} : (struct span){0};
}

const struct jit_place *jit_table_place(const struct jit_table *table, uint64_t number) {
    return number - 1 < table->places->len ? &g_array_index(table->places, struct jit_place, number - 1) : NULL;
}
