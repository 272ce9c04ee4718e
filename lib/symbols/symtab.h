/* A binary's functions and variables, sorted by address, in the compact form that the archive keeps. */
#pragma once

#include "base/autoptr.h"
#include "base/doc.h"

enum symbol_kind {
    SYMBOL_FUNCTION,
    SYMBOL_VARIABLE
};

struct symbol {
    uint64_t address, size;
    const char *name; /* as the linker knows it */
    enum symbol_kind kind;
    const char *file; /* the source file of a static function, if known; else NULL */
};

/* Collects symbols in any order. */
struct symtab_builder;

struct symtab_builder *symtab_builder_new(void);
void symtab_builder_free(struct symtab_builder *builder);
DEFINE_AUTOPTR(symtab_builder, symtab_builder_free);

/* Of several names for one address, the one with the highest `rank` is kept. A symbol of size 0 reaches to the
 * next one, but not past `limit`. */
void symtab_builder_add(struct symtab_builder *builder, struct symbol symbol, int rank, uint64_t limit);

/* Appends the archived form. `segments` are struct elf_segment, or NULL; `facts` is a document that is kept too. */
void symtab_builder_finish(struct symtab_builder *builder, const GArray *segments, json_object *facts,
                           struct bytes *out);

struct symtab {
    json_object *facts;
    GArray *segments; /* struct elf_segment */
    GArray *symbols;  /* struct symbol */
    struct bytes storage;
};

/* Parses the archived form, and takes over `archived`. */
int symtab_load(struct bytes *archived, struct symtab **ret_symtab);

void symtab_free(struct symtab *symtab);
DEFINE_AUTOPTR(symtab, symtab_free);

/* The symbol that contains `address`, or NULL. Never the nearest symbol. */
const struct symbol *symtab_find(const struct symtab *symtab, uint64_t address, enum symbol_kind kind);

/* A C++ or Rust name as its source spells it, without parameters or hash; any other name unchanged. */
char *symbol_demangle(const char *name);

/* The same, but a C++ name has its parameters and qualifiers. */
char *symbol_demangle_fully(const char *name);
