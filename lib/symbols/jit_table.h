/* The symbols and code of a process's JIT over time, in the form that the archive keeps. */
#pragma once

#include "base/autoptr.h"
#include "base/doc.h"

enum {
    JIT_PAGE_SIZE = 4096,
    JIT_LINE_SIZE = 64,
    JIT_PLACES_MAX = 1 << 18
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

/* The numbers are part of the format. */
enum place_kind {
    PLACE_JAVA,
    PLACE_STUB,
    PLACE_PYTHON,
    PLACE_FIELD
};

/* Where in compiled code a place is. All zeros if it is not known. */
struct compiled_site {
    uint64_t start;
    int64_t read_ns;       /* tells apart the code that was at `start` at different times */
    uint32_t size, offset; /* of that code, and of the site in it */
    uint32_t from, to;     /* the first and last offsets that have the same source */
};

/* What a frame of a runtime stands for. It keeps its meaning when the runtime reuses the address. */
struct jit_place {
    enum place_kind kind;
    bool is_inlined;         /* into the next frame */
    const char *name, *file; /* for a field, the file is its class. Either may be NULL */
    uint32_t line;
    struct compiled_site site;
};

/* The archived form is the `facts` document, then symbols and code in any order. */
void jit_encode_symbol(const struct jit_symbol *symbol, struct bytes *out);
void jit_encode_code(const struct jit_code *code, struct bytes *out);

/* Places are one item. Each is encoded with the positions of its strings, from 1, among all that end in a zero byte. */
void jit_encode_place(const struct jit_place *place, uint64_t name, uint64_t file, struct bytes *places);
void jit_encode_places(struct span strings, struct span places, struct bytes *out);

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

/* The place with a number, from 1; or NULL. */
const struct jit_place *jit_table_place(const struct jit_table *table, uint64_t number);
