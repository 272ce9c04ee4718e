/* The split DWARF of one binary: gathering its .dwo files and its .dwp file into one series, and reading that. */
#pragma once

#include "symbols/debug_file.h"
#include "symbols/debug_sections.h"

/* `debug` has the skeletons of the binary at `path` under `root_fd`. A file is taken only if it has the id of one of
 * them. -ENODATA, with nothing written, if none is found. */
int split_dwarf_write(const struct elf_file *debug, int root_fd, const char *path, copy_sink *sink, void *context);

struct split_dwarf;

/* Takes over what split_dwarf_write wrote. `binary` has the skeletons, and must outlive the result. */
struct split_dwarf *split_dwarf_new(struct bytes *series, const struct debug_sections *binary);
void split_dwarf_free(struct split_dwarf *split);

/* The unit that a skeleton stands for, which lives as long as `split`; NULL if it is missing. */
Dwarf_Die *split_dwarf_unit(struct split_dwarf *split, Dwarf_Die *skeleton);

/* For a DIE in such a unit, the skeleton, which has its lines and its base address; else NULL. `split` may be NULL. */
Dwarf_Die *split_dwarf_skeleton(const struct split_dwarf *split, const Dwarf_Die *die);
