#include "symbols/jit_table.h"

#include "base/lower_bound.h"

enum {
    ITEM_MAP_SYMBOL,
    ITEM_DUMP_SYMBOL,
    ITEM_CODE
};

struct jit_table {
    json_object *facts;
    struct bytes storage;
    GArray *symbols; /* by address */
    uint64_t *reach; /* for each: the highest end of it and those before it */
    GArray *codes;
    GArray *replacements; /* the codes that have replaced lines */
};

void jit_encode_symbol(const struct jit_symbol *symbol, struct bytes *out) {
    const uint64_t fields[] = {symbol->from_dump ? ITEM_DUMP_SYMBOL : ITEM_MAP_SYMBOL,
                               symbol->address,
                               symbol->size,
                               (uint64_t)symbol->earliest_ns,
                               (uint64_t)symbol->latest_ns,
                               strlen(symbol->name) + 1};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        bytes_put_number(out, fields[i]);
    bytes_put(out, symbol->name, strlen(symbol->name) + 1);
}

void jit_encode_code(const struct jit_code *code, struct bytes *out) {
    const uint64_t fields[] = {ITEM_CODE,
                               code->address,
                               code->replaced_lines,
                               (uint64_t)code->before_ns,
                               (uint64_t)code->since_ns,
                               span_left(&code->bytes)};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        bytes_put_number(out, fields[i]);
    bytes_put(out, code->bytes.at, span_left(&code->bytes));
}

static void load_item(struct jit_table *table, struct span *input) {
    uint64_t kind = span_number(input), address = span_number(input), extent = span_number(input);
    int64_t first_ns = (int64_t)(span_number(input) & INT64_MAX), last_ns = (int64_t)(span_number(input) & INT64_MAX);
    struct span body = span_take(input, span_number(input));
    if (kind == ITEM_CODE) {
        struct jit_code code = {address, last_ns, first_ns, extent, body};
        g_array_append_val(table->codes, code);
        if (code.replaced_lines)
            g_array_append_val(table->replacements, code);
    } else if (kind < ITEM_CODE && span_left(&body) && body.end[-1] == '\0') {
        struct jit_symbol symbol = {
            address, extent, first_ns, last_ns, (const char *)body.at, kind == ITEM_DUMP_SYMBOL, table->symbols->len};
        g_array_append_val(table->symbols, symbol);
    }
}

static int compare_symbols(const void *left, const void *right) {
    const struct jit_symbol *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

struct jit_table *jit_table_load(struct bytes *archived) {
    struct jit_table *table = g_new(struct jit_table, 1);
    *table = (struct jit_table){.storage = *archived,
                                .symbols = g_array_new(FALSE, FALSE, sizeof(struct jit_symbol)),
                                .codes = g_array_new(FALSE, FALSE, sizeof(struct jit_code)),
                                .replacements = g_array_new(FALSE, FALSE, sizeof(struct jit_code))};
    *archived = (struct bytes){0};
    struct span input = span_of(table->storage.data, table->storage.size);
    input.failed = doc_decode(&input, &table->facts) < 0;
    while (!input.failed && span_left(&input))
        load_item(table, &input);
    g_array_sort(table->symbols, compare_symbols);
    table->reach = g_new(uint64_t, table->symbols->len);
    for (unsigned i = 0; i < table->symbols->len; i++) {
        const struct jit_symbol *symbol = &g_array_index(table->symbols, struct jit_symbol, i);
        table->reach[i] = MAX(i ? table->reach[i - 1] : 0, symbol->address + symbol->size);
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
    g_array_unref(table->replacements);
    g_free(table->reach);
    g_free(table);
}

json_object *jit_table_facts(const struct jit_table *table) {
    return table->facts;
}

static int compare_orders(const void *left, const void *right) {
    const struct jit_symbol *a = *(void *const *)left, *b = *(void *const *)right;
    return (a->order > b->order) - (a->order < b->order);
}

/* The symbols that ever held an address, in the order in which they were announced. */
static GPtrArray *holders_of(const struct jit_table *table, uint64_t address) {
    const struct jit_symbol *all = (const void *)table->symbols->data;
    unsigned low = COUNT_LEADING(at, table->symbols->len, all[at].address <= address);
    GPtrArray *holders = g_ptr_array_new();
    for (; low > 0 && table->reach[low - 1] > address; low--)
        if (address - all[low - 1].address < all[low - 1].size)
            g_ptr_array_add(holders, (void *)&all[low - 1]);
    g_ptr_array_sort(holders, compare_orders);
    return holders;
}

/* Whether a moment has come, noting that the finding may change there. */
static bool has_come(struct jit_finding *finding, int64_t moment_ns, int64_t time_ns) {
    if (moment_ns <= time_ns)
        finding->from_ns = MAX(finding->from_ns, moment_ns);
    else
        finding->until_ns = MIN(finding->until_ns, moment_ns);
    return moment_ns <= time_ns;
}

/* A map may be written long after its code first ran, as Java's is at exit. Then its first name counts backwards. */
static void choose_holder(struct jit_finding *finding, const GPtrArray *holders, bool from_dump, int64_t time_ns) {
    for (unsigned i = 0; i < holders->len; i++) {
        const struct jit_symbol *symbol = holders->pdata[i];
        if (symbol->from_dump != from_dump)
            continue;
        bool may_hold = has_come(finding, symbol->earliest_ns, time_ns);
        if (has_come(finding, symbol->latest_ns, time_ns) || (!finding->symbol && !from_dump)) {
            finding->symbol = symbol;
            finding->in_doubt = false;
        } else if (may_hold && finding->symbol) {
            finding->in_doubt |= !g_str_equal(symbol->name, finding->symbol->name);
        } else if (may_hold) {
            finding->symbol = symbol;
        }
    }
}

/* Whether the code was seen to be replaced between the sample and the announcement of the symbol. */
static bool was_replaced(const struct jit_table *table, struct jit_finding *finding, uint64_t address,
                         int64_t time_ns) {
    bool replaced = false;
    for (unsigned i = 0; i < table->replacements->len; i++) {
        const struct jit_code *code = &g_array_index(table->replacements, struct jit_code, i);
        if (address - code->address >= JIT_PAGE_SIZE ||
            !(code->replaced_lines >> (address - code->address) / JIT_LINE_SIZE & 1))
            continue;
        if (has_come(finding, code->since_ns, time_ns))
            replaced |= code->before_ns > finding->symbol->latest_ns;
        else
            replaced |= code->since_ns < finding->symbol->earliest_ns;
    }
    return replaced;
}

struct jit_finding jit_table_find(const struct jit_table *table, uint64_t address, int64_t time_ns) {
    struct jit_finding finding = {.from_ns = INT64_MIN, .until_ns = INT64_MAX};
    g_autoptr(GPtrArray) holders = holders_of(table, address);
    choose_holder(&finding, holders, true, time_ns);
    if (!finding.symbol)
        choose_holder(&finding, holders, false, time_ns);
    finding.in_doubt |= finding.symbol && (!*finding.symbol->name || was_replaced(table, &finding, address, time_ns));
    int64_t unread_ns = doc_int(table->facts, "unread_since_ns");
    if (finding.in_doubt || (unread_ns && has_come(&finding, unread_ns, time_ns)))
        finding.symbol = NULL;
    return finding;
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
