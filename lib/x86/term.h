/* An expression in the registers and the memory of a sample. */
#pragma once

#include <stdint.h>

enum term_kind {
    TERM_UNKNOWN,
    TERM_CONSTANT,
    TERM_REGISTER,       /* the one whose DWARF number is `constant` */
    TERM_THREAD_POINTER, /* the base of %fs */
    TERM_SUM,            /* left + right * constant */
    TERM_MASKED,         /* left & constant */
    TERM_SIGN_EXTENDED,  /* left's low 32 bits, sign-extended */
    TERM_LOADED,         /* `constant` bytes at left */
};

/* `left` and `right` are indexes of earlier terms. Term 0 is unknown. */
struct term {
    uint8_t kind, left, right;
    uint64_t constant;
};
