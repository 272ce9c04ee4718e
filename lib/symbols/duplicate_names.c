#include "symbols/duplicate_names.h"

#include <stdlib.h>

#include "base/lower_bound.h"

#define LTO_SUFFIX ".lto_priv."

/* Limits on the search around a name in the sorted list, which also has clones and template instances nearby. */
enum {
    NEIGHBOURS_MAX = 64,
    MISMATCHES_MAX = 2
};

struct sorted_function {
    const char *key;
    const struct symbol *symbol;
};

struct duplicate_names {
    const struct symtab *symtab;
    GArray *sorted; /* the functions whose names can be duplicates; built on first use */
    GStringChunk *strings;
    GHashTable *shown_by_full, *shown_names; /* keyed by pointers into `strings` */
    source_finder *find_source;
    void *context;
};

/* How a function differs from others of the same name. */
struct differences {
    bool parameters, file;
    const char *path;                     /* its folder and file, if the symbol table's file is ambiguous */
    unsigned identical, identical_before; /* functions that differ from it only in address */
};

struct duplicate_names *duplicate_names_new(const struct symtab *symtab, source_finder *find_source, void *context) {
    struct duplicate_names duplicates = {
        symtab,      NULL,   g_string_chunk_new(1 << 12), g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL),
        find_source, context};
    return g_memdup2(&duplicates, sizeof duplicates);
}

void duplicate_names_free(struct duplicate_names *duplicates) {
    if (!duplicates)
        return;
    g_clear_pointer(&duplicates->sorted, g_array_unref);
    g_string_chunk_free(duplicates->strings);
    g_hash_table_unref(duplicates->shown_by_full);
    g_hash_table_unref(duplicates->shown_names);
    g_free(duplicates);
}

/* Skips the qualifiers and the internal linkage marker, so that overloads sort next to each other. */
static const char *sort_key(const char *name) {
    return g_str_has_prefix(name, "_Z") ? name + 2 + strspn(name + 2, "NLKVRO") : name;
}

static int compare_keys(const void *left, const void *right) {
    return strcmp(((const struct sorted_function *)left)->key, ((const struct sorted_function *)right)->key);
}

/* Rust's legacy mangling looks like that of C++, but ends in a hash. Instances of a generic function keep one name. */
static bool is_rust(const char *name) {
    const char *hash = g_strrstr(name, "17h");
    return g_str_has_prefix(name, "_R") || (hash && strspn(hash + 3, "0123456789abcdef") == 16 && hash[19] == 'E');
}

static const GArray *sorted_functions(struct duplicate_names *duplicates) {
    if (duplicates->sorted)
        return duplicates->sorted;
    duplicates->sorted = g_array_new(FALSE, FALSE, sizeof(struct sorted_function));
    for (unsigned i = 0; i < duplicates->symtab->symbols->len; i++) {
        struct symbol *symbol = &g_array_index(duplicates->symtab->symbols, struct symbol, i);
        if (symbol->kind == SYMBOL_FUNCTION && !strchr(symbol->name, '@'))
            g_array_append_vals(duplicates->sorted, &(struct sorted_function){sort_key(symbol->name), symbol}, 1);
    }
    g_array_sort(duplicates->sorted, compare_keys);
    return duplicates->sorted;
}

/* The name without a clone's suffix. */
static char *stem_of(const char *name, char *(*demangle)(const char *)) {
    return g_str_has_prefix(name, "_Z") ? demangle(name) : g_strndup(name, strcspn(name, "."));
}

/* Link-time optimisation numbers static functions, and drops their files. */
static bool is_numbered_by_lto(const struct symbol *symbol) {
    const char *suffix = strstr(symbol->name, LTO_SUFFIX);
    return suffix && !strchr(suffix + strlen(LTO_SUFFIX), '.');
}

/* The last folder and the file's name, which are the same wherever the program is built; or NULL. */
static const char *source_of(const struct duplicate_names *duplicates, const struct symbol *symbol) {
    const char *path = symbol->address ? duplicates->find_source(duplicates->context, symbol->address) : NULL;
    const char *base = path ? strrchr(path, '/') : NULL,
               *folder = base ? memrchr(path, '/', (size_t)(base - path)) : NULL;
    return folder ? folder + 1 : path;
}

/* Returns whether `other` has the same name. */
static bool add_differences(const struct duplicate_names *duplicates, const struct symbol *symbol, const char *stem,
                            const char *signature, const struct symbol *other, struct differences *differences) {
    g_autofree char *other_stem = stem_of(other->name, symbol_demangle);
    if (!g_str_equal(stem, other_stem))
        return false;
    g_autofree char *other_signature = stem_of(other->name, symbol_demangle_fully);
    bool is_identical =
        symbol->address != other->address &&
        ((symbol->file && g_str_equal(symbol->name, other->name) && g_strcmp0(symbol->file, other->file) == 0) ||
         (is_numbered_by_lto(symbol) && is_numbered_by_lto(other) && g_str_equal(signature, other_signature)));
    const char *path = is_identical ? source_of(duplicates, symbol) : NULL;
    if (path && g_strcmp0(path, source_of(duplicates, other)) != 0) {
        differences->path = path;
        return true;
    }
    differences->identical += is_identical;
    differences->identical_before += is_identical && other->address < symbol->address;
    /* The cold part of a global function is local. */
    if (!g_str_equal(signature, other_signature))
        differences->parameters = true;
    else if (g_strcmp0(symbol->file, other->file) != 0 && (other->file || !strchr(symbol->name, '.')))
        differences->file = true;
    return true;
}

static struct differences find_differences(struct duplicate_names *duplicates, const struct symbol *symbol) {
    const GArray *sorted = sorted_functions(duplicates);
    const struct sorted_function *functions = (const void *)sorted->data;
    const char *key = sort_key(symbol->name);
    g_autofree char *stem = stem_of(symbol->name, symbol_demangle),
                    *signature = stem_of(symbol->name, symbol_demangle_fully);
    long position = COUNT_LEADING(at, sorted->len, strcmp(functions[at].key, key) < 0);
    struct differences differences = {0};
    for (long step = -1; step <= 1; step += 2) {
        unsigned mismatches = 0;
        for (long i = position - (step < 0);
             i >= 0 && i < sorted->len && labs(i - position) < NEIGHBOURS_MAX && mismatches < MISMATCHES_MAX; i += step)
            mismatches += !add_differences(duplicates, symbol, stem, signature, functions[i].symbol, &differences);
    }
    return differences;
}

static const char *intern(struct duplicate_names *duplicates, char *text) {
    const char *interned = g_string_chunk_insert_const(duplicates->strings, text);
    g_free(text);
    return interned;
}

static char *with_file(const char *name, const char *file, const struct differences *differences) {
    return differences->identical ? g_strdup_printf("%s (%s #%u)", name, file, differences->identical_before + 1)
                                  : g_strdup_printf("%s (%s)", name, file);
}

struct function_name duplicate_names_name(struct duplicate_names *duplicates, const struct symbol *symbol) {
    const char *plain = intern(duplicates, symbol_demangle(symbol->name));
    bool is_cxx = g_str_has_prefix(symbol->name, "_Z");
    if ((!is_cxx && !symbol->file && !is_numbered_by_lto(symbol)) || is_rust(symbol->name) || strchr(symbol->name, '@'))
        return (struct function_name){plain, plain};
    struct differences differences = find_differences(duplicates, symbol);
    const char *signature = intern(duplicates, symbol_demangle_fully(symbol->name));
    const char *file = differences.path ?: symbol->file;
    if (differences.path && !is_cxx && is_numbered_by_lto(symbol))
        plain = signature = intern(duplicates, stem_of(symbol->name, symbol_demangle));
    bool needs_file = file && (differences.file || differences.path || differences.identical);
    const char *full = file ? intern(duplicates, with_file(signature, file, &differences)) : signature;
    /* An inlined copy has no file, and must get the name of the function that it is a copy of. */
    const char *identity = needs_file ? full : signature,
               *shown = g_hash_table_lookup(duplicates->shown_by_full, identity);
    if (!shown) {
        shown = differences.parameters ? signature : plain;
        shown = needs_file ? intern(duplicates, with_file(shown, file, &differences)) : shown;
        shown = g_hash_table_add(duplicates->shown_names, (char *)shown) ? shown : identity;
        g_hash_table_insert(duplicates->shown_by_full, (char *)identity, (char *)shown);
    }
    return (struct function_name){shown, full};
}
