/* Tells apart the functions of one binary that have the same name: overloads, and static functions of several files. */
#pragma once

#include "symbols/symtab.h"

/* Both strings live as long as the namesakes. */
struct function_name {
    const char *shown; /* with parameters or a file only if another function needs that */
    const char *full;  /* with all of them, and so the same whatever else a build has */
};

struct duplicate_names;

/* The path of the source file that has the function at an address; NULL if it is not known. */
typedef const char *source_finder(void *context, uint64_t address);

/* `symtab` must outlive the result. `find_source` is asked only about functions that the table cannot tell apart. */
struct duplicate_names *duplicate_names_new(const struct symtab *symtab, source_finder *find_source, void *context);
void duplicate_names_free(struct duplicate_names *duplicates);

/* `symbol` need not be one of the table's, nor have an address. Among functions that the table lacks, as it does those
 * that were always inlined, the first to be asked about keeps the plain name. */
struct function_name duplicate_names_name(struct duplicate_names *duplicates, const struct symbol *symbol);
