/* A binary's .debug_frame. libdw would read all debug information along with it, so it gets a copy. */
#pragma once

#include <elfutils/libdw.h>

#include "elf/elf_file.h"

/* All zeros if there is none. */
struct debug_frame {
    struct bytes image;
    Elf *elf;
    Dwarf *dwarf;
    Dwarf_CFI *cfi;
};

void debug_frame_open(const struct elf_file *file, struct debug_frame *frame);
void debug_frame_clear(struct debug_frame *frame);
