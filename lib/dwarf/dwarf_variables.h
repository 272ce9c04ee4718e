/* Where a function keeps its variables. */
#pragma once

#include "dwarf/dwarf_member.h"

enum {
    PLACE_CFA = -1
};

/* A variable, or a piece of it, is a register plus an offset, or is in memory at that address. */
struct variable_place {
    uint64_t start, end; /* the code for which that holds */
    bool is_in_memory;
    int base; /* the register's DWARF number, or PLACE_CFA */
    int64_t offset;
    uint64_t piece_offset, piece_size;
    const char *name;
    struct data_type type;
};

/* The struct variable_place of a function and of what is inlined into it, outer scopes first. */
GArray *dwarf_variables_list(Dwarf_Die *function);
