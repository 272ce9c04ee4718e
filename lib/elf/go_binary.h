/* Finds Go's table of functions in an ELF file. */
#pragma once

#include "elf/elf_file.h"
#include "elf/go_table.h"

/* Whether Go built the file. Reads only the section headers. */
bool go_binary_detect(const struct elf_file *file);

/* The table lives as long as the file. False if there is none of up to `size_max` bytes. */
bool go_binary_read_table(const struct elf_file *file, uint64_t size_max, struct go_table *ret_table);

/* The same, with the `func_data` that names inlined calls, if that can be found. */
bool go_binary_read_whole_table(const struct elf_file *file, struct go_table *ret_table);
