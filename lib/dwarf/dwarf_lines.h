/* Source lines and inlined calls from DWARF or Go's pclntab. Units are parsed on demand. Not thread-safe. */
#pragma once

#include <elfutils/libdw.h>

#include "base/bytes.h"

/* One level of the inline stack at an address. The strings live as long as the dwarf_lines. */
struct source_frame {
    const char *function; /* mangled if it has such a name; NULL at the outermost level, which the symbol table names */
    const char *file;     /* NULL if unknown */
    uint32_t line;
    const char *home; /* for code that the compiler gave no line: the file of its function, or NULL */
};

struct dwarf_lines;

/* Takes over two images from debug_image_write, of which `alt` may be empty. NULL if there is nothing usable. */
struct dwarf_lines *dwarf_lines_new(struct bytes *image, struct bytes *alt);
void dwarf_lines_free(struct dwarf_lines *info);

/* Whether there are skeleton units whose split units are not added yet. If so, the output of split_dwarf_write must be
 * added before any lookup. dwarf_lines_add_split takes over `series`. */
bool dwarf_lines_lacks_split(const struct dwarf_lines *info);
void dwarf_lines_add_split(struct dwarf_lines *info, struct bytes *series);

/* Sets `frames` to the struct source_frame of each level, innermost first. There is always at least one.
 * Without lines, the line tables stay unread and only `function` is set. */
void dwarf_lines_locate(struct dwarf_lines *info, uint64_t address, bool with_lines, GArray *frames);

/* The variable that starts at an address, and the function that holds one. NULL if the DWARF lacks it. */
Dwarf_Die *dwarf_lines_variable(struct dwarf_lines *info, uint64_t address);
Dwarf_Die *dwarf_lines_function(struct dwarf_lines *info, uint64_t address);
