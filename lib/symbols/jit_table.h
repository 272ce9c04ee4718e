/* The symbols and code of a process's JIT over time, in the form that the archive keeps. */
#pragma once

#include "base/autoptr.h"
#include "base/doc.h"

enum {
    JIT_PAGE_SIZE = 4096,
    JIT_LINE_SIZE = 64
};

/* A name for a range of addresses, which took effect between `earliest_ns` and `latest_ns`. */
struct jit_symbol {
    uint64_t address, size;
    int64_t earliest_ns, latest_ns;
    const char *name; /* empty if it is only known that the range was reused */
    bool from_dump;
    uint32_t order; /* in a jit_table: its position in the file that it came from */
};

/* Code that was at an address from `since_ns` on. */
struct jit_code {
    uint64_t address;
    int64_t since_ns;
    int64_t before_ns;       /* for a page that replaces another: when the old page was last seen */
    uint64_t replaced_lines; /* a bit for each sampled cache line that now holds other code */
    struct span bytes;
};

/* The archived form is the `facts` document, then symbols and code in any order. */
void jit_encode_symbol(const struct jit_symbol *symbol, struct bytes *out);
void jit_encode_code(const struct jit_code *code, struct bytes *out);

struct jit_table;

/* Parses the archived form, and takes over `archived`. NULL if it is malformed. */
struct jit_table *jit_table_load(struct bytes *archived);
void jit_table_free(struct jit_table *table);

json_object *jit_table_facts(const struct jit_table *table);

struct jit_finding {
    const struct jit_symbol *symbol; /* NULL if there is none, or it is in doubt */
    bool in_doubt;                   /* the address was reused at about that time */
    int64_t from_ns, until_ns;       /* the interval for which a lookup gives the same result */
};

/* The symbol at an address at a given time. */
struct jit_finding jit_table_find(const struct jit_table *table, uint64_t address, int64_t time_ns);

/* The code at an address and time, up to the end of the archived copy that contains it. May be empty. */
struct span jit_table_code(const struct jit_table *table, uint64_t address, int64_t time_ns);
