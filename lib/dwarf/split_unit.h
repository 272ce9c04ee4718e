/* One unit of split DWARF, from a .dwo or .dwp file. libdw links such a unit to its skeleton only by opening a path, so
 * it is given sections in which the unit is self-contained. */
#pragma once

#include "base/autoptr.h"
#include "elf/debug_sections.h"

struct split_unit {
    struct debug_sections sections;
    Dwarf_Die die;
};

/* The DWO id of a skeleton unit; 0 for any other unit. */
uint64_t skeleton_id(Dwarf_Die *unit);

/* Whether the .debug_cu_index of a .dwp file lists a unit. */
bool package_index_has(struct span index, uint64_t id);

/* `binary` has the skeleton. Both it and `file` must outlive the result. NULL if `file` lacks the unit. */
struct split_unit *split_unit_open(const struct debug_sections *file, const struct debug_sections *binary,
                                   Dwarf_Die *skeleton);
void split_unit_free(struct split_unit *unit);
DEFINE_AUTOPTR(split_unit, split_unit_free);
