/* Tells apart the functions of one binary that have the same name: overloads, and static functions of several files. */
#pragma once

#include "symbols/symtab.h"

/* Both strings live as long as the duplicate_names. */
struct function_name {
    const char *shown; /* has parameters or a file only if needed to tell it from another function */
    const char *full;  /* always has both, so it does not depend on the build's other functions */
};

struct duplicate_names;

/* The path of the source file that has the function at an address; NULL if it is not known. */
typedef const char *source_finder(void *context, uint64_t address);

/* `symtab` must outlive the result. `find_source` is called only for functions that the table cannot tell apart. */
struct duplicate_names *duplicate_names_new(const struct symtab *symtab, source_finder *find_source, void *context);
void duplicate_names_free(struct duplicate_names *duplicates);

/* `symbol` need not be in the table, nor have an address. Among functions that are not in the table, such as those that
 * were always inlined, the first one looked up keeps the plain name. */
struct function_name duplicate_names_name(struct duplicate_names *duplicates, const struct symbol *symbol);
