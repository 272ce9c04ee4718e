/* The bulk of a report's data: tables of numbers, and the names and threads that they refer to. */
#pragma once

#include "base/doc.h"
#include "base/u128_map.h"
#include "query/plan/task_registry.h"

struct packed_tables {
    json_object *names;
    GHashTable *name_numbers;
    struct u128_map thread_numbers;
    struct bytes threads;
};

/* Each interns a value and returns its number, from 1. NULL gives 0. */
uint32_t tables_name(struct packed_tables *tables, const char *name);
uint32_t tables_thread(struct packed_tables *tables, const struct task_ref *ref);

void table_add_row(struct bytes *table, const int64_t *values, size_t count);

#define TABLE_ROW(table, ...) \
    table_add_row(table, (const int64_t[]){__VA_ARGS__}, sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

/* Puts a table in a document, as base64 of its zigzag LEB128 numbers, and empties it. */
void table_finish(struct bytes *table, json_object *doc, const char *key);

struct packed_tables tables_begin(json_object *recording);
void tables_finish(struct packed_tables *tables, json_object *recording);
