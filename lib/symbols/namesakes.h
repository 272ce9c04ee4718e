/* Tells apart the functions of one binary that have the same name: overloads, and static functions of several files. */
#pragma once

#include "symbols/symtab.h"

/* Both strings live as long as the namesakes. */
struct function_name {
    const char *shown; /* with parameters or a file only if another function needs that */
    const char *full;  /* with all of them, and so the same whatever else a build has */
};

struct namesakes;

/* `symtab` must outlive the result. */
struct namesakes *namesakes_new(const struct symtab *symtab);
void namesakes_free(struct namesakes *namesakes);

/* `symbol` need not be one of the table's, nor have an address. Among functions that the table lacks, as it does those
 * that were always inlined, the first to be asked about keeps the plain name. */
struct function_name namesakes_name(struct namesakes *namesakes, const struct symbol *symbol);
