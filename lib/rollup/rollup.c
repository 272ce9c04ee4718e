#include "rollup/rollup.h"

#include <string.h>
#include <xxhash.h>

static void table_clear(struct table *table) {
    g_clear_pointer(&table->cells, g_array_unref);
    u128_map_clear(&table->numbers);
}

static void rollup_free(void *pointer) {
    struct rollup *rollup = pointer;
    for (enum table_kind kind = 0; kind < TABLE_COUNT; kind++)
        table_clear(&rollup->tables[kind]);
    g_free(rollup);
}

struct rollup_set *rollup_set_new(void) {
    struct rollup_set set = {g_ptr_array_new_with_free_func(g_free), g_hash_table_new(g_str_hash, g_str_equal),
                             .rollups = g_ptr_array_new_with_free_func(rollup_free)};
    return g_memdup2(&set, sizeof set);
}

void rollup_set_free(struct rollup_set *set) {
    if (!set)
        return;
    g_hash_table_unref(set->string_ids);
    g_ptr_array_unref(set->strings);
    g_ptr_array_unref(set->rollups);
    for (enum table_kind kind = 0; kind < TABLE_NAME_COUNT; kind++)
        table_clear(&set->names[kind]);
    g_free(set);
}

struct rollup *rollup_new(struct rollup_set *set, int64_t start_ns, int64_t end_ns) {
    struct rollup *rollup = g_new(struct rollup, 1);
    *rollup = (struct rollup){set, start_ns, end_ns};
    g_ptr_array_add(set->rollups, rollup);
    return rollup;
}

int64_t rollup_intern(struct rollup_set *set, const char *text) {
    unsigned id = text ? GPOINTER_TO_UINT(g_hash_table_lookup(set->string_ids, text)) : 0;
    if (id || !text)
        return id;
    char *copy = g_strdup(text);
    g_ptr_array_add(set->strings, copy);
    g_hash_table_insert(set->string_ids, copy, GUINT_TO_POINTER(set->strings->len));
    return set->strings->len;
}

static int64_t merge_cells(enum cell_type type, int64_t known, int64_t added) {
    switch (type) {
    case CELL_COUNT:
    case CELL_AMOUNT:
        return sum_saturated(known, added);
    case CELL_MAX:
        return MAX(known, added);
    case CELL_MIN:
        return MIN(known, added);
    default:
        return known ?: added;
    }
}

int64_t table_add(struct table *table, enum table_kind kind, const void *row) {
    const struct table_schema *schema = &table_schemas[kind];
    XXH128_hash_t hash = XXH3_128bits(row, schema->keys * sizeof(int64_t));
    uint32_t *number = u128_map_at(&table->numbers, hash.low64, hash.high64);
    if (!*number) {
        table->cells =
            g_array_append_vals(table->cells ?: g_array_new(FALSE, FALSE, sizeof(int64_t)), row, schema->columns);
        return *number = table_length(table, kind);
    }
    int64_t *known = table_row(table, kind, *number - 1), added[TABLE_COLUMNS_MAX];
    memcpy(added, row, schema->columns * sizeof *added);
    for (unsigned i = schema->keys; i < schema->columns; i++)
        known[i] = merge_cells(schema->types[i], known[i], added[i]);
    return *number;
}

struct rollup_totals rollup_totals(const struct rollup *rollup) {
    const struct rollup_totals *totals = rollup_next_row(rollup, TABLE_TOTALS, NULL);
    return totals ? *totals : (struct rollup_totals){0};
}

int64_t rollup_early_wait_ns(const struct rollup_early_wait *wait, const struct rollup *rollup, int64_t from_ns) {
    int64_t each_ns = rollup->start_ns - CLAMP(MAX(wait->since_ns, from_ns), 0, rollup->start_ns), ns;
    return __builtin_mul_overflow(each_ns, wait->threads, &ns) ? INT64_MAX : ns;
}

struct name_copier name_copier_new(const struct rollup_set *from, struct rollup_set *to) {
    struct name_copier copier = {from, to, .ids[CELL_STRING] = g_new0(uint32_t, from->strings->len + 1)};
    for (enum table_kind kind = 0; kind < TABLE_NAME_COUNT; kind++)
        copier.ids[kind] = g_new0(uint32_t, table_length(&from->names[kind], kind) + 1);
    return copier;
}

void name_copier_clear(struct name_copier *copier) {
    for (size_t i = 0; i < G_N_ELEMENTS(copier->ids); i++)
        g_clear_pointer(&copier->ids[i], g_free);
}

static int64_t copy_row(struct name_copier *copier, enum table_kind kind, const int64_t *row, struct table *into);

static int64_t copy_name(struct name_copier *copier, enum cell_type type, int64_t id) {
    if (!id || copier->ids[type][id])
        return copier->ids[type][id];
    enum table_kind kind = (enum table_kind)type;
    int64_t copy = type == CELL_STRING ? rollup_intern(copier->to, rollup_string(copier->from, id))
                                       : copy_row(copier, kind, table_row(&copier->from->names[kind], kind, id - 1),
                                                  &copier->to->names[kind]);
    return copier->ids[type][id] = (uint32_t)copy;
}

static int64_t copy_row(struct name_copier *copier, enum table_kind kind, const int64_t *row, struct table *into) {
    const struct table_schema *schema = &table_schemas[kind];
    int64_t copy[TABLE_COLUMNS_MAX];
    for (unsigned i = 0; i < schema->columns; i++)
        copy[i] = schema->types[i] <= CELL_STRING ? copy_name(copier, schema->types[i], row[i]) : row[i];
    return table_add(into, kind, copy);
}

void rollup_merge_table(struct rollup *into, const struct rollup *from, enum table_kind kind,
                        struct name_copier *copier) {
    for (unsigned i = 0; i < table_length(&from->tables[kind], kind); i++)
        copy_row(copier, kind, table_row(&from->tables[kind], kind, i), &into->tables[kind]);
}

/* The part of an early wait that lies within `into` becomes blocked time. */
static void merge_early_waits(struct rollup *into, const struct rollup *from, struct name_copier *copier) {
    FOR_EACH_ROLLUP_ROW (rollup_early_wait, row, from) {
        struct rollup_early_wait wait = *row;
        wait.task = copy_name(copier, CELL_TASK, wait.task);
        int64_t ns = rollup_early_wait_ns(&wait, from, into->start_ns);
        if (ns)
            ROLLUP_ADD(into, &(struct rollup_sched){wait.task, wait.cpu, .blocked_ns = ns});
        if (ns && wait.task)
            ROLLUP_ADD(into, &(struct rollup_wait){wait.task, .ns = ns});
        if (wait.since_ns < into->start_ns)
            ROLLUP_ADD(into, &wait);
    }
}

void rollup_merge(struct rollup *into, const struct rollup *from, struct name_copier *copier) {
    for (enum table_kind kind = TABLE_NAME_COUNT; kind < TABLE_COUNT; kind++)
        if (kind != TABLE_SLEEPERS && kind != TABLE_EARLY_WAITS)
            rollup_merge_table(into, from, kind, copier);
    merge_early_waits(into, from, copier);
}
