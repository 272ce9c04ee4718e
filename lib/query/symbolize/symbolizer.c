#include "query/symbolize/symbolizer.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/u128_map.h"
#include "query/symbolize/library_source.h"

/* A module, as far as it matters to names. */
struct body {
    const char *name, *symbol;
    enum module_kind kind;
    bool is_installed;
    struct image *image;
};

struct namer {
    const struct store *store;
    struct answer *answer;
    enum naming naming;
    struct debug_dir *debug_dir;
    bool may_open_binaries;
    GStringChunk *strings;
    GHashTable *images;    /* by interned identity */
    GHashTable *functions; /* struct function_name, by the address of the name in its symbol or DWARF */
    struct keymap body_numbers, site_numbers;
    GPtrArray *body_list, *sites;
    GArray *frames;
    GThread *loader; /* yields the image of `loading` */
    const char *loading;
};

int namer_new(json_object *request, enum naming naming, const struct store *store, struct answer *answer,
              struct namer **ret_namer, GError **error) {
    struct debug_dir *debug_dir = NULL;
    int r = debug_dir_new(doc_get(request, "debug-dir"), &debug_dir, error);
    if (r < 0)
        return r;
    *ret_namer = g_new(struct namer, 1);
    **ret_namer = (struct namer){
        .store = store,
        .answer = answer,
        .naming = naming,
        .debug_dir = debug_dir,
        .may_open_binaries = !doc_bool(request, "read-only"),
        .strings = g_string_chunk_new(1 << 16),
        .images = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)image_free),
        .functions = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .body_list = g_ptr_array_new_with_free_func(g_free),
        .sites = g_ptr_array_new_with_free_func(g_free),
        .frames = g_array_new(FALSE, FALSE, sizeof(struct source_frame)),
    };
    return 0;
}

void namer_free(struct namer *namer) {
    if (!namer)
        return;
    if (namer->loader)
        image_free(g_thread_join(namer->loader));
    g_string_chunk_free(namer->strings);
    g_hash_table_unref(namer->images);
    g_hash_table_unref(namer->functions);
    debug_dir_free(namer->debug_dir);
    keymap_clear(&namer->body_numbers);
    keymap_clear(&namer->site_numbers);
    g_ptr_array_unref(namer->body_list);
    g_ptr_array_unref(namer->sites);
    g_array_unref(namer->frames);
    g_free(namer);
}

static const char *intern(struct namer *namer, const char *text) {
    return text ? g_string_chunk_insert_const(namer->strings, text) : NULL;
}

static void *load_kernel(void *pointer) {
    const struct namer *namer = pointer;
    return image_new(namer->store, namer->debug_dir, namer->loading, NULL, MODULE_KERNEL);
}

void namer_expect_kernel(struct namer *namer, const struct module *kernel) {
    if (namer->loading || !kernel->object)
        return;
    namer->loading = intern(namer, kernel->object);
    if (!g_hash_table_contains(namer->images, namer->loading))
        namer->loader = g_thread_new("symbols", load_kernel, namer);
}

static struct image *image_of(struct namer *namer, const char *key, const char *build_id, enum module_kind kind) {
    const char *identity = intern(namer, key ?: build_id ?: "");
    if (namer->loader && identity == namer->loading)
        g_hash_table_insert(namer->images, (char *)identity, g_thread_join(g_steal_pointer(&namer->loader)));
    struct image *image = g_hash_table_lookup(namer->images, identity);
    if (!image)
        g_hash_table_insert(
            namer->images, (char *)identity,
            image = image_new(namer->store, namer->debug_dir, key, build_id, *identity ? kind : MODULE_UNKNOWN));
    image->build_id = image->build_id ?: g_strdup(build_id);
    return image;
}

static const struct body *body_of(struct namer *namer, const struct module *module) {
    static const char *const installed[] = {"/usr/lib/", "/usr/lib64/", "/lib/", "/lib64/", "[", NULL};
    const char *path = intern(namer, module->path ?: "[unknown]");
    uint32_t *number = keymap_at(&namer->body_numbers, (uintptr_t)path,
                                 (uintptr_t)intern(namer, module->symbol ?: module->object ?: module->build_id));
    if (!*number) {
        struct body body = {intern(namer, strrchr(path, '/') ? strrchr(path, '/') + 1 : path),
                            intern(namer, module->symbol), module->kind, text_has_any_prefix(path, installed),
                            image_of(namer, module->object, module->build_id, module->kind)};
        if (module->kind == MODULE_FILE && *path == '/' && namer->may_open_binaries)
            body.image->path = body.image->path ?: path;
        g_ptr_array_add(namer->body_list, g_memdup2(&body, sizeof body));
        *number = namer->body_list->len;
    }
    return namer->body_list->pdata[*number - 1];
}

static void set_function(struct namer *namer, struct site *site, const struct symbol *symbol) {
    struct function_name *name = g_hash_table_lookup(namer->functions, symbol->name);
    if (!name) {
        struct function_name found = image_function_name(site->image, symbol);
        found.shown = intern(namer, found.shown);
        g_hash_table_insert(namer->functions, (char *)symbol->name, name = g_memdup2(&found, sizeof found));
    }
    site->function = name->shown;
    site->full_name = name->full;
}

static void name_jit_code(struct namer *namer, struct site *site, int64_t time_ns) {
    struct jit_finding found = {.from_ns = INT64_MIN, .until_ns = INT64_MAX};
    if (site->image->jit)
        found = jit_table_find(site->image->jit, site->address, time_ns);
    site->from_ns = found.from_ns;
    site->until_ns = found.until_ns;
    site->is_library = false;
    if (found.symbol) {
        site->function = intern(namer, found.symbol->name);
        site->start = found.symbol->address;
        site->size = found.symbol->size;
    } else if (json_object_get_int64(image_fact(site->image, "unread_since_ns"))) {
        answer_note(namer->answer,
                    "a JIT's map or dump was too large or malformed to read, so its frames have no names");
    } else if (found.in_doubt) {
        answer_note(namer->answer,
                    "some JIT frames have no names because their addresses went to other code about then");
    } else if (!json_object_get_boolean(image_fact(site->image, "has_names"))) {
        answer_note(namer->answer,
                    "JIT frames have no names: record with 'ringside run --jit', or start node with --perf-basic-prof, "
                    "or Java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer (its "
                    "names come when it exits)");
    }
}

static void name_compiled_code(struct namer *namer, const struct body *body, struct site *site) {
    const struct symtab *symtab = site->image->symtab;
    if (!symtab && namer->store->bundle) {
        if (body->kind == MODULE_FILE && site->image->build_id)
            answer_note(namer->answer, "the recording holds no symbols of %s; --debug-dir can supply its binary",
                        body->name);
        else if (body->kind == MODULE_FILE && !site->image->key && *body->name != '[')
            answer_note(namer->answer,
                        "%s has no names: the recording has no build id of it, and the file is gone or has changed; "
                        "'perf record --buildid-mmap' keeps build ids",
                        body->name);
        return;
    }
    if (!symtab && body->kind == MODULE_KERNEL)
        answer_note(namer->answer, "the kernel's symbols are not in the store: they did not fit in the budget, are not "
                                   "archived yet, or the daemon lacked CAP_SYSLOG and a kernel.kptr_restrict below 2");
    else if (!symtab && body->kind == MODULE_FILE)
        answer_note(namer->answer,
                    "no symbols of %s are in the store: it could not be read, did not fit, or is not archived yet",
                    body->name);
    if (!symtab ||
        (body->kind != MODULE_KERNEL && !elf_segments_address(symtab->segments, site->address, &site->address)))
        return;
    const struct symbol *symbol = image_symbol(site->image, site->address, SYMBOL_FUNCTION);
    if (symbol) {
        set_function(namer, site, symbol);
        site->start = symbol->address;
        site->size = symbol->size;
    } else if (*body->name != '[' && json_object_get_boolean(image_fact(site->image, "stripped"))) {
        answer_note(namer->answer, "%s is stripped; to name all of its functions, give its debug file with --debug-dir",
                    body->name);
    }
}

static const struct site *keep_site(struct namer *namer, struct site site) {
    g_ptr_array_add(namer->sites, g_memdup2(&site, sizeof site));
    return namer->sites->pdata[namer->sites->len - 1];
}

static void add_source_levels(struct namer *namer, struct debug_info *info, struct site site) {
    bool is_installed = site.is_library;
    debug_info_locate(info, site.address, namer->naming != NAME_OWN_INLINES, namer->frames);
    for (unsigned i = namer->frames->len; i-- > 0;) {
        const struct source_frame *frame = &g_array_index(namer->frames, struct source_frame, i);
        if (frame->function)
            set_function(namer, &site, &(struct symbol){.name = frame->function});
        site.named |= frame->function != NULL;
        site.file = intern(namer, frame->file);
        site.line = frame->line;
        site.is_library = is_installed || is_library_source(site.image, frame->file ?: frame->home ?: "");
        site.outer = keep_site(namer, site);
    }
}

/* The innermost site is the last that it adds. */
static void add_sites(struct namer *namer, const struct body *body, uint64_t offset, int64_t time_ns) {
    struct site site = {.function = body->symbol,
                        .module = body->name,
                        .is_library = body->is_installed,
                        .image = body->image,
                        .address = offset,
                        .from_ns = INT64_MIN,
                        .until_ns = INT64_MAX};
    if (body->kind == MODULE_JIT)
        name_jit_code(namer, &site, time_ns);
    else if (!body->symbol)
        name_compiled_code(namer, body, &site);
    site.named = site.function;
    if (!site.named) {
        g_autofree char *place = g_strdup_printf("%s+0x%" PRIx64, body->name, offset);
        site.function = intern(namer, place);
    }
    bool wants_dwarf = namer->naming == NAME_LINES || (namer->naming != NAME_SYMBOLS && !body->is_installed);
    struct debug_info *info = wants_dwarf && body->kind == MODULE_FILE ? image_debug_info(body->image) : NULL;
    if (info)
        add_source_levels(namer, info, site);
    else
        keep_site(namer, site);
}

const struct site *namer_site(struct namer *namer, struct frame frame, int64_t time_ns) {
    const struct body *body = body_of(namer, frame.module ?: &(struct module){0});
    uint32_t *number = keymap_at(&namer->site_numbers, (uintptr_t)body, frame.offset);
    const struct site *known = *number ? namer->sites->pdata[*number - 1] : NULL;
    if (!known || time_ns < known->from_ns || time_ns >= known->until_ns) {
        add_sites(namer, body, frame.offset, time_ns);
        *number = namer->sites->len;
    }
    return namer->sites->pdata[*number - 1];
}

const struct site *namer_site_in(struct namer *namer, const struct site *known, uint64_t address) {
    struct site site = *site_outermost(known);
    site.address = address;
    if (site.image->debug_info)
        add_source_levels(namer, site.image->debug_info, site);
    else
        keep_site(namer, site);
    return namer->sites->pdata[namer->sites->len - 1];
}

void row_set_line(json_object *row, const struct site *site) {
    doc_set_string(row, "file", site->file);
    doc_set(row, "line", site->file ? json_object_new_int64(site->line) : NULL);
}

void namer_explain_line(struct namer *namer, const struct site *site) {
    if (site->file || !site->image->symtab || site->image->debug_info || *site->module == '[')
        return;
    if (json_object_get_boolean(image_fact(site->image, "has_dwarf")))
        answer_note(namer->answer,
                    "only the symbols of %s are in the store: its debug information did not fit in the budget "
                    "(max-size), was unreadable, or belongs to no run; --debug-dir can supply it",
                    site->module);
    else
        answer_note(namer->answer, "%s has no debug information, so no lines: build it with -g, or use --debug-dir",
                    site->module);
}

const char *namer_variable(struct namer *namer, const struct region *region, uint64_t address, char **ret_field) {
    struct image *image = image_of(namer, region->object, NULL, MODULE_FILE);
    const struct symbol *symbol = image_symbol(image, address - region->bias, SYMBOL_VARIABLE);
    if (!symbol)
        return NULL;
    struct debug_info *info = image_debug_info(image);
    g_autofree char *path =
        info ? debug_info_member(info, symbol->address, address - region->bias - symbol->address) : NULL;
    g_autofree char *name = symbol_demangle(symbol->name);
    *ret_field = path ? g_strconcat(name, path, NULL) : NULL;
    return intern(namer, name);
}
