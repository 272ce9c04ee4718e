/* Follows a perf map or a jitdump file while its process writes it. Both are untrusted. */
#pragma once

#include <sys/stat.h>

#include "symbols/jit_table.h"

struct jit_entry {
    struct jit_symbol symbol;
    uint64_t code_offset; /* in a jitdump; 0 if it has no code there */
};

/* To initialize it, set `fd`, `is_dump` and `checked_ns`, and zero the rest. */
struct jit_file {
    int fd; /* or -1 */
    bool is_dump;
    int64_t checked_ns;      /* data beyond `offset` was written after this time */
    int64_t unread_since_ns; /* 0, or the time since which the file is too large or malformed to follow */
    GArray *entries;
    size_t memory;

    struct stat status;
    uint64_t offset, fingerprint;
    bool has_own_clock;
    bool ends_in_partial_line; /* the last entry is a placeholder for the line at `offset` */
    GStringChunk *names;
};

/* Switches to another file, and takes over `fd`. Its current contents are skipped if they are older than the
 * process. */
void jit_file_replace(struct jit_file *file, int fd, int64_t process_start_ns);

/* Reads what is new, using up to `memory_left` more bytes. Returns whether anything changed. */
bool jit_file_read(struct jit_file *file, size_t memory_left);

void jit_file_clear(struct jit_file *file);
