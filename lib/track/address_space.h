/* A process's address space, as far as samples need it: the mappings that hold code or can be written. */
#pragma once

#include "perf/record.h"
#include "runtime/runtime.h"
#include "track/binary.h"

/* What the addresses of an executable mapping stand for. */
struct mapped_code {
    struct binary *binary; /* identified; or NULL */
    const struct module *module;
    uint64_t base; /* an address less this is an offset in the module */
    bool is_jit;
    enum runtime_kind runtime; /* that the binary may hold */
};

/* Shared between the address spaces of a parent and its forks, so only the lazily computed fields may change, under the
 * code lock. */
struct mapping {
    uint64_t start, end, file_offset;
    bool executable, writable, shared;
    struct mapped_file file; /* as it was mapped, before any later split; owns `path` */

    _Atomic bool has_code; /* `code` is final */
    struct mapped_code code;
    struct region *_Atomic region;
    bool searched; /* `binary` has been looked up */
    bool checked_moved_code;
    struct binary *binary; /* NULL for anonymous memory, and for a file that could not be reached */
    struct module *module; /* for code without a binary */
};

/* One thread makes, changes and frees address spaces. Others may read one that it has acquired for them. */
struct address_space {
    GPtrArray *mappings;      /* sorted and disjoint */
    struct jit *_Atomic *jit; /* shared by all its versions; NULL until JIT code has been sampled */
    unsigned references;
};

/* An empty space, or a copy of `parent`. */
struct address_space *address_space_new(const struct address_space *parent);

/* The address space that a thread has now. */
struct address_space *address_space_read(uint32_t tid);

/* Adds a reference. The space then stays as it is until that is freed. */
struct address_space *address_space_acquire(struct address_space *space);
void address_space_free(struct address_space *space);

/* Makes `*space` a version that has no other references, and so may be changed. Returns it. */
struct address_space *address_space_unshare(struct address_space **space);

/* Replaces `*space` by the mappings of `fresh`, which it takes over, and of its own those made from `since_ns` on. */
void address_space_refresh(struct address_space **space, struct address_space *fresh, int64_t since_ns);

/* Replaces whatever was mapped in the range. Returns the new mapping, or NULL if it is not tracked. perf reports no
 * munmap, so an unmapped range stays until it is replaced. */
struct mapping *address_space_map(struct address_space *space, const struct perf_mapping *mapped, int64_t time_ns);

/* The mapping that holds an address, or NULL. */
struct mapping *address_space_find(const struct address_space *space, uint64_t address);

/* The binary behind an executable mapping, which is searched for on the first call. May be NULL. */
struct binary *mapping_binary(struct mapping *mapping, struct binary_table *binaries, const struct task_info *task);

/* Also detects, if `is_live`, a binary's code that was moved out of its ELF mapping, as to huge pages. From any thread.
 */
struct mapped_code address_space_resolve_code(const struct address_space *space, struct mapping *mapping,
                                              struct binary_table *binaries, const struct task_info *task,
                                              bool is_live);

/* The dictionary entry for a writable mapping; NULL while its binary is still being read. From any thread. */
const struct region *address_space_region(const struct address_space *space, struct mapping *mapping,
                                          struct binary_table *binaries, const struct task_info *task);

/* The file that a mapping record describes. The result owns its path. */
struct mapped_file mapped_file_from(const struct perf_mapping *mapped, int64_t time_ns);
