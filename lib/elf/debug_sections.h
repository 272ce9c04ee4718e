/* An image from debug_image_write, opened for reading. */
#pragma once

#include <elfutils/libdw.h>

#include "base/bytes.h"

/* A zeroed struct is valid, and has no sections. */
struct debug_sections {
    struct bytes image;
    Elf *elf;
    Dwarf *dwarf;
};

#define auto_debug_sections __attribute__((cleanup(debug_sections_clear)))

/* Takes over the image, which may be empty. */
void debug_sections_open(struct debug_sections *sections, struct bytes *image);
void debug_sections_open_copy(struct debug_sections *sections, struct span image);
void debug_sections_clear(struct debug_sections *sections);

/* NULL if there is no DWARF. It lives as long as the sections. */
Dwarf *debug_sections_dwarf(struct debug_sections *sections);

/* The next section of that name after `previous`, which may be NULL; NULL if there is none. */
Elf_Scn *debug_sections_find(const struct debug_sections *sections, const char *name, Elf_Scn *previous);

/* Decompressed. Empty if there is no such section. */
struct span debug_section_contents(Elf_Scn *section);
struct span debug_sections_get(const struct debug_sections *sections, const char *name);
