/* The width and direction of a memory operation, which hardware samples omit or report wrongly. */
#pragma once

#include "elf/elf_file.h"

struct memory_operand {
    uint32_t size; /* 0 if unknown */
    bool reads, writes;
};

/* The memory operand of the instruction at a file offset; all zeros unless it is x86-64. Of two operands, returns the
 * written one if `prefers_write`, else the read one. */
struct memory_operand memory_operand_at(const struct elf_file *file, uint64_t offset, bool prefers_write);
