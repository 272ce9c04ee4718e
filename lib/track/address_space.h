/* A process's address space, as far as samples need it: the mappings that hold code or can be written. */
#pragma once

#include "perf/record.h"
#include "track/binary.h"

/* Shared between the address spaces of a parent and its forks, so only the lazily computed fields may change. */
struct mapping {
    uint64_t start, end, file_offset;
    bool executable, writable, shared;
    struct mapped_file file; /* as it was mapped, before any later split; owns `path` */

    bool searched; /* `binary` has been looked up */
    bool checked_moved_code;
    struct binary *binary; /* NULL for anonymous memory, and for a file that could not be reached */
    struct module *module; /* for code without a binary */
    struct region *region;
};

struct address_space {
    GPtrArray *mappings; /* sorted and disjoint */
};

/* An empty space, or a copy of `parent`. */
struct address_space *address_space_new(const struct address_space *parent);

/* The address space that a thread has now. */
struct address_space *address_space_read(uint32_t tid);

void address_space_free(struct address_space *space);

/* Replaces whatever was mapped in the range. Returns the new mapping, or NULL if it is not tracked. perf reports no
 * munmap, so an unmapped range stays until it is replaced. */
struct mapping *address_space_map(struct address_space *space, const struct perf_mapping *mapped, int64_t time_ns);

/* The mapping that holds an address, or NULL. */
struct mapping *address_space_find(const struct address_space *space, uint64_t address);

/* The binary behind an executable mapping, which is searched for on the first call. May be NULL. */
struct binary *mapping_binary(struct mapping *mapping, struct binary_table *binaries, const struct task_info *task);

/* Detects a binary's code that was moved out of its ELF mapping, as to huge pages, and sets the mapping's binary. */
void address_space_find_moved_code(const struct address_space *space, struct mapping *mapping,
                                   struct binary_table *binaries, const struct task_info *task);

/* The frame for an address in an executable mapping. */
struct frame mapping_frame(struct mapping *mapping, uint64_t address);

/* Whether an executable mapping holds JIT code. Call it after mapping_frame. */
bool mapping_is_jit(const struct mapping *mapping);

/* The dictionary entry for a writable mapping. */
const struct region *address_space_region(const struct address_space *space, struct mapping *mapping,
                                          struct binary_table *binaries, const struct task_info *task);

/* The file that a mapping record describes. The result owns its path. */
struct mapped_file mapped_file_from(const struct perf_mapping *mapped, int64_t time_ns);
