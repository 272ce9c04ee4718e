/* Copies debug information into a 64-bit ELF image that has nothing else. No DWARF is parsed. */
#pragma once

#include "elf/debug_file.h"

/* The sections for a Go binary without DWARF. The first section's address is the table's `text`. */
#define DEBUG_IMAGE_GO_TABLE ".gopclntab"
#define DEBUG_IMAGE_GO_FUNC_DATA ".go.func"

/* Whether debug_image_write would find anything. */
bool debug_image_has_source(const struct elf_file *file);

/* Writes the sections needed for lines, inlining and types. */
int debug_image_write(const struct elf_file *file, copy_sink *sink, void *context);

/* The same, for a .dwo or .dwp file. -EFBIG if the sections expand to more than `size_max`. */
int debug_image_write_split(const struct elf_file *file, uint64_t size_max, copy_sink *sink, void *context);

/* Only the sections named in `kinds`, without their ".debug_". */
int debug_image_write_kinds(const struct elf_file *file, const char *const *kinds, uint64_t size_max, copy_sink *sink,
                            void *context);

/* Writes an image of empty sections, for the same machine as `like`. */
void debug_image_write_empty(Elf *like, const char *const *names, struct bytes *out);

/* A copy_sink whose context is a struct bytes. */
int copy_to_bytes(void *bytes, const void *data, size_t size);
