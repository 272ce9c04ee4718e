/* What a register points to at an instruction. The DWARF types of a function's variables are followed from its start,
 * through moves, sums and loads. A register has one type on every path to an instruction that uses it as a pointer, so
 * any one path will do. */
#pragma once

#include "query/symbolize/symbolizer.h"

enum pointer_kind {
    POINTER_UNKNOWN,
    POINTER_TYPED,
    POINTER_FRAME,  /* `offset` is from the CFA */
    POINTER_GLOBAL, /* `offset` is an address in the module */
};

struct pointer {
    enum pointer_kind kind;
    struct data_type type;
    int64_t offset;
    bool is_indexed;   /* an unknown number has been added */
    const char *name;  /* of the variable or member that it came from; or NULL */
    bool names_object; /* that is the object itself, and not a pointer to it */

    bool is_argument; /* it is also the value of a register at the function's start, plus an offset */
    int argument;
    int64_t argument_offset;
};

struct pointer_types;

struct pointer_types *pointer_types_new(struct symbolizer *symbolizer);
void pointer_types_free(struct pointer_types *types);

/* The address of the memory operand of the instruction at a location. The result is typed or unknown. */
struct pointer pointer_types_operand(struct pointer_types *types, const struct source_location *instruction);

/* The same for the register with a DWARF number, at the call whose last byte is at a location. */
struct pointer pointer_types_argument(struct pointer_types *types, const struct source_location *call, int number);

/* Whether it leads to a structure of the program's own. */
bool pointer_has_own_type(const struct pointer *pointer);
