/* All that a query can know of one body of code: from the archive, and where that falls short from --debug-dir.
 * Each part is read when it is first asked for. For one thread at a time. */
#pragma once

#include "dwarf/dwarf_lines.h"
#include "elf/debug_dir.h"
#include "store/store.h"
#include "symbols/duplicate_names.h"
#include "symbols/jit_table.h"

struct module_symbols {
    char *key, *build_id;
    struct symtab *symtab; /* NULL if nothing names it */
    struct jit_table *jit; /* in place of that, for JIT code */
    const char *path;      /* where the binary was, to read code from with the user's own rights; or NULL */
    char *go_root;         /* for is_library_source; NULL until it is needed */
    bool is_code_denied;   /* once code was asked for: the store has it, but for other users */

    const struct store *store;
    struct debug_dir *debug_dir;
    struct symtab *more_symbols;
    struct duplicate_names *duplicates;
    GPtrArray *found_files;
    struct dwarf_lines *dwarf_lines;
    struct bytes code;
    struct jit_table *jit_code;
    bool has_sought_dwarf_lines, has_sought_code;
};

/* `key` and `build_id` may be NULL. The store and the folders must outlive it. */
struct module_symbols *module_symbols_new(const struct store *store, struct debug_dir *debug_dir, const char *key,
                                          const char *build_id, enum module_kind kind);
void module_symbols_free(struct module_symbols *image);

/* A fact that was archived with the symbols; see docs/format.md. */
json_object *module_symbols_fact(const struct module_symbols *image, const char *key);

/* The symbol that holds an address, or NULL. */
const struct symbol *module_symbols_symbol(struct module_symbols *image, uint64_t address, enum symbol_kind kind);

/* Of a function of an image that has symbols. */
struct function_name module_symbols_function_name(struct module_symbols *image, const struct symbol *symbol);

/* May be NULL. */
struct dwarf_lines *module_symbols_dwarf_lines(struct module_symbols *image);

/* The code from an address on, as far as it is known in one piece. `time_ns` matters only to JIT code. */
struct span module_symbols_code(struct module_symbols *image, uint64_t address, int64_t time_ns);
