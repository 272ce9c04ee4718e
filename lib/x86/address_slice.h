/* The addresses that a basic block's instructions access, as expressions in the registers at the sampled address. A
 * register that has been overwritten since is traced back to the source of its value. */
#pragma once

#include "arch/registers.h"
#include "x86/basic_block.h"
#include "x86/term.h"

enum {
    TERMS_MAX = 256,
    GENERAL_REGISTERS = 16,
    NO_REGISTER = -1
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

/* The term for the address of the last element that a repeated string instruction accesses through an operand. */
uint8_t address_slice_string_end(struct address_slice *slice, unsigned index, const ZydisDecodedOperand *operand);

/* Of the general register that holds `reg`; or NO_REGISTER. */
int x86_dwarf_number(ZydisRegister reg);

/* A bit for the DWARF number of each general register that an instruction changes. */
unsigned x86_written_registers(const struct block_instruction *instruction);
