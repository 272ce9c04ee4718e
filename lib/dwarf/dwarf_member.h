/* Which member or element of a variable lies at an offset, from DWARF. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>
#include <stdint.h>

/* Adds a copy of the Dwarf_Die of each variable that has a fixed address, by that address. */
void dwarf_member_index_variables(Dwarf_Die *unit, GHashTable *variables);

/* What follows a variable's name to reach the byte at `offset` in it, such as ".slots[3].head"; "" for a scalar.
 * Wrappers such as std::atomic are left out. */
char *dwarf_member_path(Dwarf_Die *variable, uint64_t offset);
