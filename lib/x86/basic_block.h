/* The straight-line x86-64 instructions around a sampled address: those that have just run, and those about to run. */
#pragma once

#include <Zydis/Zydis.h>

#include "x86/sampled_code.h"

enum {
    BLOCK_RADIUS = 16
};

struct block_instruction {
    int32_t offset; /* from the sampled address */
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

struct basic_block {
    struct block_instruction instructions[2 * BLOCK_RADIUS];
    unsigned count, sampled; /* `sampled` is the first that has not run yet */
    unsigned guard; /* the index of the conditional jump that tells whether the rest ran; 0 if not in the block */
    uint16_t
        jump_conditions; /* a bit for each condition code under which the instructions after the guard did not run */
    bool is_join;        /* other code, which may have changed the flags, jumps to the sampled address */
    bool follows_indirect_jump; /* the last instruction that ran is taken to be an indirect jump nearby */
    bool is_in_loop;
    bool is_at_start; /* the instructions that have run start the code, or follow its padding */
};

/* False if no instruction ends at the sampled address. A `minimal` block has only that instruction, and those that tell
 * whether it ran. */
bool basic_block_decode(const struct sampled_code *input, bool minimal, struct basic_block *block);

/* The block of a call that ends at the sampled address. The call is the first instruction that has not run. */
bool basic_block_decode_call(const struct sampled_code *input, struct basic_block *block);

/* Whether any of the conditions in `jumps` holds under these flags. */
bool x86_jump_is_taken(uint16_t jumps, uint64_t flags);

/* The flags that CMP or TEST sets, for operands that are `bits` wide. */
uint64_t x86_comparison_flags(uint64_t left, uint64_t right, unsigned bits, bool is_test);
