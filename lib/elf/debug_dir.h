/* Folders in which the user has put binaries and debug files that the daemon could not find. */
#pragma once

#include "base/doc.h"
#include "elf/elf_file.h"

struct debug_dir;

/* What identifies a binary. Any of the strings may be NULL. */
struct binary_identity {
    const char *build_id, *key, *debuglink;
    uint32_t debuglink_crc;
    bool wants_code; /* the binary itself is needed, and not only its debug information */
};

/* Takes a list of paths of folders or files, or NULL. Nothing is read until the first search. */
int debug_dir_new(const char *const *paths, struct debug_dir **ret_dir, GError **error);
void debug_dir_free(struct debug_dir *dir);

/* Returns a struct elf_file for each file that matches a binary. A file name alone is never a match. Files that the
 * folders lack are fetched by debuginfod. */
GPtrArray *debug_dir_find(struct debug_dir *dir, struct binary_identity identity);
