/* The addresses that a basic block's instructions access, as expressions in the registers at the sampled address. A
 * register that has been overwritten since is traced back to the source of its value. */
#pragma once

#include "arch/registers.h"
#include "x86/basic_block.h"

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

enum {
    TERMS_MAX = 256,
    GENERAL_REGISTERS = 16
};

struct address_slice {
    const struct basic_block *block;
    struct term terms[TERMS_MAX];
    unsigned term_count;
    uint8_t values[2 * BLOCK_RADIUS + 1][GENERAL_REGISTERS]; /* of each register before each instruction */
};

void address_slice_init(struct address_slice *slice, const struct basic_block *block);

/* The term for the address of a memory operand of the block's instruction `index`. */
uint8_t address_slice_address(struct address_slice *slice, unsigned index, const ZydisDecodedOperand *operand);

/* The term for the value of an operand, before that instruction runs. */
uint8_t address_slice_value(struct address_slice *slice, unsigned index, const ZydisDecodedOperand *operand);

/* Whether an instruction changes a register that its memory operand is computed from. `operand` may be NULL. */
bool address_slice_overwrites_address(const struct block_instruction *instruction, const ZydisDecodedOperand *operand);
