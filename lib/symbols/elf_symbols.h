/* Gathers the symbols of an ELF file. */
#pragma once

#include "elf/elf_file.h"
#include "symbols/symtab.h"

/* Adds the functions and variables of .symtab, .dynsym and .gnu_debugdata, and the PLT stubs. True if there was a
 * full table. */
bool elf_symbols_add(const struct elf_file *file, struct symtab_builder *builder);
