/* How wide a memory operation was, which hardware samples do not say. */
#pragma once

#include "symbols/elf_file.h"

/* The bytes that the instruction at a position in a file reads, or writes; 0 if unknown or not x86-64. */
uint32_t operand_size_at(const struct elf_file *file, uint64_t offset, bool write);
