/* Follows a perf map or a jitdump file while its process writes it. Both are untrusted. */
#pragma once

#include <sys/stat.h>

#include "symbols/jit_table.h"

struct jit_entry {
    struct jit_symbol symbol;
    uint64_t code_offset; /* in a jitdump; 0 if it has no code there */
};

/* All zeros but `fd`, `is_dump` and `checked_ns` is one that has read nothing. */
struct jit_file {
    int fd; /* or -1 */
    bool is_dump;
    int64_t checked_ns;      /* what it holds beyond `offset` was written after this */
    int64_t unread_since_ns; /* 0, or from when on it was too large or malformed to follow */
    GArray *entries;
    size_t memory;

    struct stat status;
    uint64_t offset, fingerprint;
    bool has_own_clock;
    bool ends_in_half_line; /* the last entry stands in for the line at `offset` */
    GStringChunk *names;
};

/* Goes on with another file, and owns `fd`. What it holds already is skipped if it is older than the process. */
void jit_file_replace(struct jit_file *file, int fd, int64_t process_start_ns);

/* Reads what is new, using up to `memory_left` more bytes. Returns whether anything changed. */
bool jit_file_read(struct jit_file *file, size_t memory_left);

void jit_file_clear(struct jit_file *file);
