/* The split units of one binary, each opened when it is first asked for. */
#pragma once

#include "elf/debug_sections.h"

struct split_dwarf;

/* Takes over what split_dwarf_write wrote. `binary` has the skeletons, and must outlive the result. */
struct split_dwarf *split_dwarf_new(struct bytes *series, const struct debug_sections *binary);
void split_dwarf_free(struct split_dwarf *split);

/* The unit that a skeleton stands for, which lives as long as `split`; NULL if it is missing. */
Dwarf_Die *split_dwarf_unit(struct split_dwarf *split, Dwarf_Die *skeleton);

/* For a DIE in such a unit, the skeleton, which has its lines and its base address; else NULL. `split` may be NULL. */
Dwarf_Die *split_dwarf_skeleton(const struct split_dwarf *split, const Dwarf_Die *die);
