/* Source lines and inlined calls from DWARF, or Go's own table. Only the units that are asked about are parsed.
 * For one thread. */
#pragma once

#include <elfutils/libdw.h>

#include "base/bytes.h"

/* One level of the calls at an address. The strings live as long as the dwarf_lines. */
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

/* Whether it has skeleton units, and not yet what split_dwarf_write makes of their files. That must be added, which
 * takes it over, before anything is looked up. */
bool dwarf_lines_lacks_split(const struct dwarf_lines *info);
void dwarf_lines_add_split(struct dwarf_lines *info, struct bytes *series);

/* Sets `frames` to the struct source_frame of each level, innermost first. There is always at least one.
 * Without lines, the line tables stay unread and only `function` is set. */
void dwarf_lines_locate(struct dwarf_lines *info, uint64_t address, bool with_lines, GArray *frames);

/* What dwarf_member_path says of the variable at `address`; NULL if the DWARF does not have it. */
char *dwarf_lines_member(struct dwarf_lines *info, uint64_t address, uint64_t offset);
