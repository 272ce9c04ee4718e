/* A rollup: the sums of what happened in an interval, with names in place of references to binaries. Rollups of
 * adjacent intervals merge into one of the same form. A run's summary is made of them too. */
#pragma once

#include <glib.h>

#include "base/autoptr.h"
#include "base/u128_map.h"
#include "rollup/schema.h"

/* All zeros is an empty table. */
struct table {
    GArray *cells;           /* int64_t, a row after another */
    struct u128_map numbers; /* by the hash of the keys; empty in a table that was decoded */
};

/* Rollups and the names that they share: the contents of one file. Nothing may be added to a set that was decoded. */
struct rollup_set {
    GPtrArray *strings;
    GHashTable *string_ids;
    struct table names[TABLE_NAME_COUNT];
    GPtrArray *rollups;
};

struct rollup {
    struct rollup_set *set;
    int64_t start_ns, end_ns; /* Unix time */
    int64_t iteration;        /* in a run's summary, if it has the profile of only that one; else 0 */
    struct table tables[TABLE_COUNT];
};

struct rollup_set *rollup_set_new(void);
void rollup_set_free(struct rollup_set *set);
DEFINE_AUTOPTR(rollup_set, rollup_set_free);

/* Adds an empty rollup, which the set owns. */
struct rollup *rollup_new(struct rollup_set *set, int64_t start_ns, int64_t end_ns);

/* The id of a string, which is added if it is new; 0 for NULL. */
int64_t rollup_intern(struct rollup_set *set, const char *text);

static inline const char *rollup_string(const struct rollup_set *set, int64_t id) {
    return id ? set->strings->pdata[id - 1] : NULL;
}

static inline unsigned table_length(const struct table *table, enum table_kind kind) {
    return table->cells ? table->cells->len / table_schemas[kind].columns : 0;
}

/* The row at a position from 0. It moves when a row is added. */
static inline void *table_row(const struct table *table, enum table_kind kind, int64_t position) {
    return &g_array_index(table->cells, int64_t, position * table_schemas[kind].columns);
}

/* Adds a row, or merges it into the one with the same keys. Returns its position from 1. */
int64_t table_add(struct table *table, enum table_kind kind, const void *row);

/* The same for a pointer to a row of data; and for one to a row of names, where the result is its id. */
#define ROLLUP_ADD(rollup, ...) table_add(&(rollup)->tables[TABLE_OF(__VA_ARGS__)], TABLE_OF(__VA_ARGS__), __VA_ARGS__)
#define ROLLUP_NAME(set, ...) table_add(&(set)->names[TABLE_OF(__VA_ARGS__)], TABLE_OF(__VA_ARGS__), __VA_ARGS__)

/* Declares `row` as a pointer to each `struct type` of a rollup. The loop must add none to that table. */
#define FOR_EACH_ROLLUP_ROW(type, row, rollup) \
    for (struct type * (row) = NULL; ((row) = rollup_next_row(rollup, TABLE_OF(row), row));)

static inline void *rollup_next_row(const struct rollup *rollup, enum table_kind kind, void *row) {
    const GArray *cells = rollup->tables[kind].cells;
    if (!cells || !cells->len)
        return NULL;
    int64_t *next = row ? (int64_t *)row + table_schemas[kind].columns : (void *)cells->data;
    return next < &g_array_index(cells, int64_t, cells->len) ? next : NULL;
}

/* The row of names with an id other than 0. */
static inline struct rollup_task rollup_task(const struct rollup_set *set, int64_t id) {
    return *(struct rollup_task *)table_row(&set->names[TABLE_TASKS], TABLE_TASKS, id - 1);
}

static inline struct rollup_location rollup_location(const struct rollup_set *set, int64_t id) {
    return *(struct rollup_location *)table_row(&set->names[TABLE_LOCATIONS], TABLE_LOCATIONS, id - 1);
}

static inline struct rollup_node rollup_node(const struct rollup_set *set, int64_t id) {
    return *(struct rollup_node *)table_row(&set->names[TABLE_NODES], TABLE_NODES, id - 1);
}

/* All zeros if it has none. */
struct rollup_totals rollup_totals(const struct rollup *rollup);

/* A sum that stops at INT64_MAX. A year of many threads' blocked time is more than that. */
static inline int64_t sum_saturated(int64_t a, int64_t b) {
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

/* The blocked time of a row of that rollup, from a Unix time on. */
int64_t rollup_early_wait_ns(const struct rollup_early_wait *wait, const struct rollup *rollup, int64_t from_ns);

/* Copies names from one set to another as they are needed. */
struct name_copier {
    const struct rollup_set *from;
    struct rollup_set *to;
    uint32_t *ids[CELL_STRING + 1]; /* in `to`, by those in `from` */
};

#define auto_name_copier __attribute__((cleanup(name_copier_clear)))

/* `from` must not grow while the copier is used. */
struct name_copier name_copier_new(const struct rollup_set *from, struct rollup_set *to);
void name_copier_clear(struct name_copier *copier);

/* Adds one table of a rollup of the copier's `from` to a rollup of its `to`. */
void rollup_merge_table(struct rollup *into, const struct rollup *from, enum table_kind kind,
                        struct name_copier *copier);

/* Adds all tables but the sleepers, which tell only of the rollup's end. `into` must not start later. */
void rollup_merge(struct rollup *into, const struct rollup *from, struct name_copier *copier);
