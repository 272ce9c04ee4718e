/* The width and direction of a memory operation, which hardware samples do not say, or say wrongly. */
#pragma once

#include "elf/elf_file.h"

struct memory_operand {
    uint32_t size; /* 0 if unknown */
    bool reads, writes;
};

/* Of the instruction at a position in a file; all zeros unless it is x86-64. Of two operands, it is the one that is
 * written if `prefers_write`, else the one that is read. */
struct memory_operand memory_operand_at(const struct elf_file *file, uint64_t offset, bool prefers_write);
