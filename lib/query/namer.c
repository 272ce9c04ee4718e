#include "query/namer.h"

#include <inttypes.h>

#include "base/keymap.h"
#include "store/object.h"
#include "symbols/elf_file.h"
#include "symbols/symtab.h"

struct namer {
    const struct store *store;
    struct answer *answer;
    GStringChunk *strings;
    GHashTable *symtabs;   /* by key; NULL for one that the archive lacks */
    GHashTable *demangled; /* by symbol */
    struct keymap site_numbers;
    GPtrArray *sites;
};

struct namer *namer_new(const struct store *store, struct answer *answer) {
    struct namer *namer = g_new(struct namer, 1);
    *namer = (struct namer){
        .store = store,
        .answer = answer,
        .strings = g_string_chunk_new(1 << 16),
        .symtabs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)symtab_free),
        .demangled = g_hash_table_new(NULL, NULL),
        .sites = g_ptr_array_new_with_free_func(g_free),
    };
    return namer;
}

void namer_free(struct namer *namer) {
    if (!namer)
        return;
    g_string_chunk_free(namer->strings);
    g_hash_table_unref(namer->symtabs);
    g_hash_table_unref(namer->demangled);
    keymap_clear(&namer->site_numbers);
    g_ptr_array_unref(namer->sites);
    g_free(namer);
}

static const char *intern(struct namer *namer, const char *text) {
    return g_string_chunk_insert_const(namer->strings, text);
}

static const struct symtab *symtab_of(struct namer *namer, const char *key) {
    struct symtab *symtab = NULL;
    if (!key || g_hash_table_lookup_extended(namer->symtabs, key, NULL, (void **)&symtab))
        return symtab;
    auto_bytes struct bytes archived = {0};
    if (object_read(namer->store, key, OBJECT_SYMBOLS, &archived) == 0)
        symtab_load(&archived, &symtab);
    g_hash_table_insert(namer->symtabs, g_strdup(key), symtab);
    return symtab;
}

static const char *name_of(struct namer *namer, const struct symbol *symbol) {
    const char *name = g_hash_table_lookup(namer->demangled, symbol);
    if (!name) {
        g_autofree char *plain = symbol_demangle(symbol->name);
        g_hash_table_insert(namer->demangled, (void *)symbol, (char *)(name = intern(namer, plain)));
    }
    return name;
}

static const char *find_function(struct namer *namer, struct frame frame, const char *module) {
    if (frame.module->symbol)
        return intern(namer, frame.module->symbol);
    const struct symtab *symtab = symtab_of(namer, frame.module->object);
    bool in_kernel = frame.module->kind == MODULE_KERNEL;
    if (!symtab && in_kernel)
        answer_note(namer->answer, "the kernel's symbols are not in the store; reading them takes CAP_SYSLOG, and "
                                   "kernel.kptr_restrict below 2");
    else if (!symtab && frame.module->kind == MODULE_FILE)
        answer_note(namer->answer, "no symbols of %s are in the store: it could not be read, or did not fit", module);
    uint64_t address = frame.offset;
    if (!symtab || (!in_kernel && !elf_segments_address(symtab->segments, frame.offset, &address)))
        return NULL;
    const struct symbol *symbol = symtab_find(symtab, address, SYMBOL_FUNCTION);
    return symbol ? name_of(namer, symbol) : NULL;
}

const struct site *namer_site(struct namer *namer, struct frame frame) {
    static const struct module lost = {.path = (char *)"[unknown]"};
    frame.module = frame.module && frame.module->path ? frame.module : &lost;
    const char *path = frame.module->path, *module = intern(namer, strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
    const char *body = intern(namer, frame.module->symbol ?: frame.module->object ?: path);
    uint32_t *number =
        keymap_at(&namer->site_numbers, (uintptr_t)body ^ (uint64_t)(uintptr_t)module << 24, frame.offset);
    if (*number)
        return namer->sites->pdata[*number - 1];
    *number = namer->sites->len + 1;
    struct site *site = g_new(struct site, 1);
    *site = (struct site){.function = find_function(namer, frame, module), .module = module};
    site->named = site->function;
    if (!site->named) {
        g_autofree char *place = g_strdup_printf("%s+0x%" PRIx64, module, frame.offset);
        site->function = intern(namer, place);
    }
    g_ptr_array_add(namer->sites, site);
    return site;
}

const char *namer_variable(struct namer *namer, const struct region *region, uint64_t address, uint64_t *ret_offset) {
    const struct symtab *symtab = symtab_of(namer, region->object);
    const struct symbol *symbol = symtab ? symtab_find(symtab, address - region->bias, SYMBOL_VARIABLE) : NULL;
    if (!symbol)
        return NULL;
    *ret_offset = address - region->bias - symbol->address;
    return name_of(namer, symbol);
}
