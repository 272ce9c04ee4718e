/* What a process's JIT said of its code over time, in the form that the archive keeps. */
#pragma once

#include "base/autoptr.h"
#include "base/doc.h"

enum {
    JIT_PAGE_SIZE = 4096,
    JIT_LINE_SIZE = 64
};

/* A name for a range of addresses, which took effect at some moment from `earliest_ns` to `latest_ns`. */
struct jit_symbol {
    uint64_t address, size;
    int64_t earliest_ns, latest_ns;
    const char *name; /* empty if all that is known is that the range changed hands */
    bool from_dump;
    uint32_t order; /* in a table: its place in the file that it came from */
};

/* Code that was at an address from `since_ns` on. */
struct jit_code {
    uint64_t address;
    int64_t since_ns;
    int64_t before_ns;       /* for a page that replaces another: when that was last seen */
    uint64_t replaced_lines; /* a bit for each sampled line that now holds other code */
    struct span bytes;
};

/* The archived form is the facts, then these in any mix. */
void jit_encode_symbol(const struct jit_symbol *symbol, struct bytes *out);
void jit_encode_code(const struct jit_code *code, struct bytes *out);

struct jit_table;

/* Parses the archived form, and takes over `archived`. NULL if it is malformed. */
struct jit_table *jit_table_load(struct bytes *archived);
void jit_table_free(struct jit_table *table);

json_object *jit_table_facts(const struct jit_table *table);

struct jit_finding {
    const struct jit_symbol *symbol; /* NULL if there is none, or it is in doubt */
    bool in_doubt;                   /* the address changed hands about then */
    int64_t from_ns, until_ns;       /* the time around the one asked about for which the same is found */
};

/* The symbol that held an address at a time. */
struct jit_finding jit_table_find(const struct jit_table *table, uint64_t address, int64_t time_ns);

/* The bytes from an address on, as far as one piece of code that was kept for that time reaches. May be empty. */
struct span jit_table_code(const struct jit_table *table, uint64_t address, int64_t time_ns);
