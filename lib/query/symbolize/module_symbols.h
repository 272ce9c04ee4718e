/* One module's symbols, debug info and code: from the archive, or else from --debug-dir. Each part is loaded on
 * first use. Not thread-safe. */
#pragma once

#include "dwarf/dwarf_lines.h"
#include "dwarf/dwarf_member.h"
#include "elf/debug_dir.h"
#include "store/store.h"
#include "symbols/duplicate_names.h"
#include "symbols/jit_table.h"

struct module_symbols {
    char *key, *build_id;
    struct symtab *symtab; /* NULL if the module has no symbols */
    struct jit_table *jit; /* replaces `symtab` for JIT code */
    const char *path;      /* the binary's original path, to read code with the user's rights; or NULL */
    char *go_root;         /* for is_library_source; NULL until it is needed */
    int64_t sampled_ns;    /* in place of a module that a rollup names: a time by which it had been built */
    bool is_code_denied;   /* set on loading code: the store has it, but this user may not read it */

    const struct store *store;
    struct debug_dir *debug_dir;
    struct symtab *debug_symtab; /* from `debug_files`, for a stripped binary */
    struct duplicate_names *duplicates;
    GPtrArray *debug_files; /* the module's files under --debug-dir */
    struct dwarf_lines *dwarf_lines;
    struct bytes code;
    struct jit_table *jit_code;
    bool tried_dwarf_lines, tried_code;
};

/* `key` and `build_id` may be NULL. The store and the folders must outlive it. */
struct module_symbols *module_symbols_new(const struct store *store, struct debug_dir *debug_dir, const char *key,
                                          const char *build_id, enum module_kind kind);
void module_symbols_free(struct module_symbols *module);

/* A value of the metadata that was archived with the symbols; see docs/internals/format.md. */
json_object *module_symbols_fact(const struct module_symbols *module, const char *key);

/* The symbol that holds an address, or NULL. */
const struct symbol *module_symbols_symbol(struct module_symbols *module, uint64_t address, enum symbol_kind kind);

/* The name of a function. The module must have a `symtab`. */
struct function_name module_symbols_function_name(struct module_symbols *module, const struct symbol *symbol);

/* May be NULL. */
struct dwarf_lines *module_symbols_dwarf_lines(struct module_symbols *module);

/* A variable with a fixed address. `symbol` is NULL if there is none, and `type` has no size without DWARF. */
struct global_variable {
    const struct symbol *symbol;
    struct data_type type;
    uint64_t offset; /* of the address that was asked for */
};

struct global_variable module_symbols_variable(struct module_symbols *module, uint64_t address);

/* The contiguous code that is known from an address on. `time_ns` matters only for JIT code. */
struct span module_symbols_code(struct module_symbols *module, uint64_t address, int64_t time_ns);
