/* x86-64 instructions as text. */
#pragma once

#include "base/bytes.h"

struct instruction_text {
    size_t size;
    uint64_t target; /* of a direct call or jump; else 0 */
    char text[160];  /* in Intel syntax */
};

/* Decodes the instruction at the start of `code`, which lies at `address`. False if there is none. */
bool disassemble(struct span code, uint64_t address, struct instruction_text *ret_instruction);
