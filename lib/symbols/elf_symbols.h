/* Gathers the symbols of an ELF file. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/symtab.h"

/* Adds the functions and variables of .symtab and .dynsym. True if there was a .symtab. */
bool elf_symbols_add(const struct elf_file *file, struct symtab_builder *builder);
