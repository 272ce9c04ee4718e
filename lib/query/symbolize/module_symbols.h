/* All that a query can know of one body of code: from the archive, and where that falls short from --debug-dir.
 * Each part is read when it is first asked for. For one thread at a time. */
#pragma once

#include "dwarf/dwarf_lines.h"
#include "elf/debug_dir.h"
#include "store/store.h"
#include "symbols/duplicate_names.h"
#include "symbols/jit_table.h"

struct image {
    char *key, *build_id;
    struct symtab *symtab; /* NULL if nothing names it */
    struct jit_table *jit; /* in place of that, for JIT code */
    const char *path;      /* where the binary was, to read code from with the user's own rights; or NULL */
    char *go_root;         /* for is_library_source; NULL until it is needed */
    bool is_code_denied;   /* once code was asked for: the store has it, but for other users */

    const struct store *store;
    struct debug_dir *debug_dir;
    struct symtab *more_symbols;
    struct namesakes *namesakes;
    GPtrArray *found_files;
    struct debug_info *debug_info;
    struct bytes code;
    struct jit_table *jit_code;
    bool has_sought_debug_info, has_sought_code;
};

/* `key` and `build_id` may be NULL. The store and the folders must outlive it. */
struct image *image_new(const struct store *store, struct debug_dir *debug_dir, const char *key, const char *build_id,
                        enum module_kind kind);
void image_free(struct image *image);

/* A fact that was archived with the symbols; see docs/format.md. */
json_object *image_fact(const struct image *image, const char *key);

/* The symbol that holds an address, or NULL. */
const struct symbol *image_symbol(struct image *image, uint64_t address, enum symbol_kind kind);

/* Of a function of an image that has symbols. */
struct function_name image_function_name(struct image *image, const struct symbol *symbol);

/* May be NULL. */
struct debug_info *image_debug_info(struct image *image);

/* The code from an address on, as far as it is known in one piece. `time_ns` matters only to JIT code. */
struct span image_code(struct image *image, uint64_t address, int64_t time_ns);
