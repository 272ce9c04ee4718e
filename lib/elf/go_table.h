/* The table that Go's runtime keeps of its functions (pclntab), from Go 1.18 on. Stripping leaves it in a binary. */
#pragma once

#include "arch/frame_layout.h"

/* Points into untrusted memory, which must outlive the table. */
struct go_table {
    struct span all;
    uint64_t text;         /* the base address of its code offsets */
    struct span func_data; /* holds the trees of inlined calls; may be empty */

    uint32_t function_count, quantum, word_size;
    bool has_start_lines; /* from Go 1.20 on */
    struct span names, units, files, pc_values, functions;
};

struct go_function {
    uint64_t address, size;
    const char *name;
    struct span record;
};

/* One level of the inline stack at an address. */
struct go_call {
    const char *function, *file; /* `file` may be NULL */
    uint32_t line;
};

/* False if `all` does not start with a valid header. `text` comes from the header, where it is 0 from Go 1.26 on. */
bool go_table_parse(struct span all, struct go_table *ret_table);

/* Functions are in the order of their addresses. */
bool go_table_function(const struct go_table *table, uint32_t index, struct go_function *ret_function);

bool go_table_contains(const struct go_table *table, uint64_t address);

struct frame_layout go_table_frame(const struct go_table *table, uint64_t address);

/* Appends the struct go_call of each level, innermost first. */
void go_table_calls(const struct go_table *table, uint64_t address, GArray *calls);

/* Whether the inline trees of the first few functions are well-formed in `func_data`. */
bool go_table_has_valid_trees(const struct go_table *table);

/* The offset in `func_data` of the last inline tree. */
uint32_t go_table_last_tree(const struct go_table *table);
