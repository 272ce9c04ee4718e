/* An untrusted ELF file. It is read, never mapped, since its owner may truncate it at any time. The size of each part
 * is checked before the part is loaded. */
#pragma once

#include <gelf.h>

#include "base/autoptr.h"
#include "base/bytes.h"

/* A loadable segment. */
struct elf_segment {
    uint64_t offset, address, file_size, memory_size;
    bool executable;
};

struct elf_file {
    int fd;
    bool owns_fd;
    uid_t owner; /* for a copy, the caller sets this to the original's owner */
    Elf *elf;
    GElf_Ehdr header;
    GArray *segments; /* struct elf_segment */
    char *build_id;   /* hex, or NULL */
};

/* Reads the headers. `fd` must outlive the result. -ENOEXEC if it is not ELF, or its headers exceed our limits. */
int elf_file_open(int fd, struct elf_file **ret_file);

/* The same, but takes over `fd`, which may be -1, and yields NULL on failure. */
struct elf_file *elf_file_adopt(int fd);

void elf_file_free(struct elf_file *file);
DEFINE_AUTOPTR(elf_file, elf_file_free);

/* The name of a section, or "". */
const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header);

/* The first section of that name that has contents; or NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *ret_header);

/* A section's contents; NULL, or an empty span, if it is unreadable or larger than `max_size`. */
Elf_Data *elf_section_data(Elf_Scn *section, uint64_t max_size);
struct span elf_section_span(Elf_Scn *section, uint64_t max_size);

/* The address of the code at a file offset. False if no executable segment contains it. */
bool elf_segments_address(const GArray *segments, uint64_t offset, uint64_t *ret_address);

/* The file offset of the code at an address. False if no executable segment contains it. */
bool elf_segments_offset(const GArray *segments, uint64_t address, uint64_t *ret_offset);

/* Reads up to `size` bytes of code, and returns how many. */
size_t elf_file_read_code(const struct elf_file *file, uint64_t address, void *ret_code, size_t size);

/* Whether the code at an address starts with `bytes`, a string of at most 15 bytes. */
bool elf_file_has_code(const struct elf_file *file, uint64_t address, const char *bytes);

/* The key of a binary in the object archive: from its build id and size, or else from its contents. */
char *elf_file_key(const struct elf_file *file);

/* False for a huge file without a build id, whose key depends on its ctime. */
bool elf_file_key_is_of_contents(const struct elf_file *file);

/* Whether `key` is a key of this binary. In some stores, the key of a huge file covers its first 64 MiB. */
bool elf_file_has_key(const struct elf_file *file, const char *key);

/* A key for any other text or bytes. */
char *object_key_of(const void *data, size_t size);
