/* Separate debug files: finding the one that belongs to a binary. */
#pragma once

#include "elf/elf_file.h"

/* The name and checksum in .gnu_debuglink; NULL if there is none. The name lives as long as the file. */
const char *debug_link_of(const struct elf_file *file, uint32_t *ret_crc);

/* The build id in .gnu_debugaltlink, in hex, and the path there; NULL if there is none. */
char *debug_alt_link_of(const struct elf_file *file, const char **ret_path);

/* Whether a whole file has the checksum of a debuglink. */
bool debug_file_has_crc(int fd, uint32_t crc);

/* Whether a file has DWARF of its own. */
bool debug_file_has_dwarf(const struct elf_file *file);

/* Opens a file that `referrer` links to, if it is world-readable or has the same owner. The result owns its
 * descriptor. */
struct elf_file *debug_file_open_linked(const struct elf_file *referrer, int root_fd, const char *path);

/* Looks for the debug file of the binary at `path` under `root_fd`: by build id, then by debuglink. Only a file that
 * matches is taken. */
struct elf_file *debug_file_find(const struct elf_file *binary, int root_fd, const char *path);

/* The same for the dwz file, which holds the DWARF that several debug files share. */
struct elf_file *debug_file_find_alt(const struct elf_file *debug, int root_fd, const char *binary_path);

/* Receives the next chunk of a copy. */
typedef int copy_sink(void *context, const void *data, size_t size);

int copy_file_part(int fd, uint64_t offset, uint64_t size, copy_sink *sink, void *context);

/* Writes the executable segments, one after another. */
int copy_code(const struct elf_file *file, copy_sink *sink, void *context);
