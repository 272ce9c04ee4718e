/* The split units of one binary, each opened on first use. */
#pragma once

#include "elf/debug_sections.h"

struct split_dwarf;

/* Takes over what split_dwarf_write wrote. `binary` has the skeletons, and must outlive the result. */
struct split_dwarf *split_dwarf_new(struct bytes *series, const struct debug_sections *binary);
void split_dwarf_free(struct split_dwarf *split);

/* The split unit of a skeleton, which lives as long as `split`; NULL if it is missing. */
Dwarf_Die *split_dwarf_unit(struct split_dwarf *split, Dwarf_Die *skeleton);

/* The skeleton of a DIE's split unit, which has its line table and base address; else NULL. `split` may be NULL. */
Dwarf_Die *split_dwarf_skeleton(const struct split_dwarf *split, const Dwarf_Die *die);
