/* A binary's .debug_frame. libdw would read all debug info along with it, so libdw gets a copy of that section
 * alone. */
#pragma once

#include "elf/debug_sections.h"
#include "elf/elf_file.h"

/* NULL if there is none. `copy` must start zeroed, and owns the result. The caller clears it even after a failure. */
Dwarf_CFI *debug_frame_open(const struct elf_file *file, struct debug_sections *copy);
