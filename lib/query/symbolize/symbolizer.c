#include "query/symbolize/symbolizer.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/u128_map.h"
#include "query/symbolize/library_source.h"

/* A module, as far as it matters to names. */
struct module_info {
    const char *name, *symbol;
    enum module_kind kind;
    bool is_installed;
    struct module_symbols *image;
};

struct symbolizer {
    const struct store *store;
    struct answer *answer;
    enum symbolize_level symbolize_level;
    struct debug_dir *debug_dir;
    bool may_open_binaries;
    GStringChunk *strings;
    GHashTable *images;    /* by interned identity */
    GHashTable *functions; /* struct function_name, by the address of the name in its symbol or DWARF */
    struct u128_map module_info_numbers, location_numbers;
    GPtrArray *module_info_list, *locations;
    GArray *frames;
    GThread *loader; /* yields the image of `loading` */
    const char *loading;
};

int symbolizer_new(const struct request *request, enum symbolize_level symbolize_level, const struct store *store,
                   struct answer *answer, struct symbolizer **ret_symbolizer, GError **error) {
    struct debug_dir *debug_dir = NULL;
    int r = debug_dir_new(request->debug_dirs, &debug_dir, error);
    if (r < 0)
        return r;
    *ret_symbolizer = g_new(struct symbolizer, 1);
    **ret_symbolizer = (struct symbolizer){
        .store = store,
        .answer = answer,
        .symbolize_level = symbolize_level,
        .debug_dir = debug_dir,
        .may_open_binaries = !request->is_read_only,
        .strings = g_string_chunk_new(1 << 16),
        .images = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)module_symbols_free),
        .functions = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .module_info_list = g_ptr_array_new_with_free_func(g_free),
        .locations = g_ptr_array_new_with_free_func(g_free),
        .frames = g_array_new(FALSE, FALSE, sizeof(struct source_frame)),
    };
    return 0;
}

void symbolizer_free(struct symbolizer *symbolizer) {
    if (!symbolizer)
        return;
    if (symbolizer->loader)
        module_symbols_free(g_thread_join(symbolizer->loader));
    g_string_chunk_free(symbolizer->strings);
    g_hash_table_unref(symbolizer->images);
    g_hash_table_unref(symbolizer->functions);
    debug_dir_free(symbolizer->debug_dir);
    u128_map_clear(&symbolizer->module_info_numbers);
    u128_map_clear(&symbolizer->location_numbers);
    g_ptr_array_unref(symbolizer->module_info_list);
    g_ptr_array_unref(symbolizer->locations);
    g_array_unref(symbolizer->frames);
    g_free(symbolizer);
}

static const char *intern(struct symbolizer *symbolizer, const char *text) {
    return text ? g_string_chunk_insert_const(symbolizer->strings, text) : NULL;
}

static void *load_kernel(void *pointer) {
    const struct symbolizer *symbolizer = pointer;
    return module_symbols_new(symbolizer->store, symbolizer->debug_dir, symbolizer->loading, NULL, MODULE_KERNEL);
}

void symbolizer_expect_kernel(struct symbolizer *symbolizer, const struct module *kernel) {
    if (symbolizer->loading || !kernel->object)
        return;
    symbolizer->loading = intern(symbolizer, kernel->object);
    if (!g_hash_table_contains(symbolizer->images, symbolizer->loading))
        symbolizer->loader = g_thread_new("symbols", load_kernel, symbolizer);
}

static struct module_symbols *image_of(struct symbolizer *symbolizer, const char *key, const char *build_id,
                                       enum module_kind kind) {
    const char *identity = intern(symbolizer, key ?: build_id ?: "");
    if (symbolizer->loader && identity == symbolizer->loading)
        g_hash_table_insert(symbolizer->images, (char *)identity, g_thread_join(g_steal_pointer(&symbolizer->loader)));
    struct module_symbols *image = g_hash_table_lookup(symbolizer->images, identity);
    if (!image)
        g_hash_table_insert(symbolizer->images, (char *)identity,
                            image = module_symbols_new(symbolizer->store, symbolizer->debug_dir, key, build_id,
                                                       *identity ? kind : MODULE_UNKNOWN));
    image->build_id = image->build_id ?: g_strdup(build_id);
    return image;
}

static const struct module_info *module_info_of(struct symbolizer *symbolizer, const struct module *module) {
    static const char *const installed[] = {"/usr/lib/", "/usr/lib64/", "/lib/", "/lib64/", "[", NULL};
    const char *path = intern(symbolizer, module->path ?: "[unknown]");
    uint32_t *number = u128_map_at(&symbolizer->module_info_numbers, (uintptr_t)path,
                                 (uintptr_t)intern(symbolizer, module->symbol ?: module->object ?: module->build_id));
    if (!*number) {
        struct module_info module_info = {intern(symbolizer, strrchr(path, '/') ? strrchr(path, '/') + 1 : path),
                                          intern(symbolizer, module->symbol), module->kind,
                                          text_has_any_prefix(path, installed),
                                          image_of(symbolizer, module->object, module->build_id, module->kind)};
        if (module->kind == MODULE_FILE && *path == '/' && symbolizer->may_open_binaries)
            module_info.image->path = module_info.image->path ?: path;
        g_ptr_array_add(symbolizer->module_info_list, g_memdup2(&module_info, sizeof module_info));
        *number = symbolizer->module_info_list->len;
    }
    return symbolizer->module_info_list->pdata[*number - 1];
}

static void set_function(struct symbolizer *symbolizer, struct source_location *location, const struct symbol *symbol) {
    struct function_name *name = g_hash_table_lookup(symbolizer->functions, symbol->name);
    if (!name) {
        struct function_name found = module_symbols_function_name(location->image, symbol);
        found.shown = intern(symbolizer, found.shown);
        g_hash_table_insert(symbolizer->functions, (char *)symbol->name, name = g_memdup2(&found, sizeof found));
    }
    location->function = name->shown;
    location->full_name = name->full;
}

static void name_jit_code(struct symbolizer *symbolizer, struct source_location *location, int64_t time_ns) {
    struct jit_finding found = {.from_ns = INT64_MIN, .until_ns = INT64_MAX};
    if (location->image->jit)
        found = jit_table_find(location->image->jit, location->address, time_ns);
    location->from_ns = found.from_ns;
    location->until_ns = found.until_ns;
    location->is_library = false;
    if (found.symbol) {
        location->function = intern(symbolizer, found.symbol->name);
        location->start = found.symbol->address;
        location->size = found.symbol->size;
    } else if (json_object_get_int64(module_symbols_fact(location->image, "unread_since_ns"))) {
        answer_note(symbolizer->answer,
                    "a JIT's map or dump was too large or malformed to read, so its frames have no names");
    } else if (found.in_doubt) {
        answer_note(symbolizer->answer,
                    "some JIT frames have no names because their addresses went to other code about then");
    } else if (!json_object_get_boolean(module_symbols_fact(location->image, "has_names"))) {
        answer_note(symbolizer->answer,
                    "JIT frames have no names: record with 'ringside run --jit', or start node with --perf-basic-prof, "
                    "or Java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer (its "
                    "names come when it exits)");
    }
}

static void name_compiled_code(struct symbolizer *symbolizer, const struct module_info *module_info,
                               struct source_location *location) {
    const struct symtab *symtab = location->image->symtab;
    if (!symtab && symbolizer->store->bundle) {
        if (module_info->kind == MODULE_FILE && location->image->build_id)
            answer_note(symbolizer->answer, "the recording holds no symbols of %s; --debug-dir can supply its binary",
                        module_info->name);
        else if (module_info->kind == MODULE_FILE && !location->image->key && *module_info->name != '[')
            answer_note(symbolizer->answer,
                        "%s has no names: the recording has no build id of it, and the file is gone or has changed; "
                        "'perf record --buildid-mmap' keeps build ids",
                        module_info->name);
        return;
    }
    if (!symtab && module_info->kind == MODULE_KERNEL)
        answer_note(symbolizer->answer,
                    "the kernel's symbols are not in the store: they did not fit in the budget, are not "
                    "archived yet, or the daemon lacked CAP_SYSLOG and a kernel.kptr_restrict below 2");
    else if (!symtab && module_info->kind == MODULE_FILE)
        answer_note(symbolizer->answer,
                    "no symbols of %s are in the store: it could not be read, did not fit, or is not archived yet",
                    module_info->name);
    if (!symtab || (module_info->kind != MODULE_KERNEL &&
                    !elf_segments_address(symtab->segments, location->address, &location->address)))
        return;
    const struct symbol *symbol = module_symbols_symbol(location->image, location->address, SYMBOL_FUNCTION);
    if (symbol) {
        set_function(symbolizer, location, symbol);
        location->start = symbol->address;
        location->size = symbol->size;
    } else if (*module_info->name != '[' && json_object_get_boolean(module_symbols_fact(location->image, "stripped"))) {
        answer_note(symbolizer->answer,
                    "%s is stripped; to name all of its functions, give its debug file with --debug-dir",
                    module_info->name);
    }
}

static const struct source_location *keep_location(struct symbolizer *symbolizer, struct source_location location) {
    g_ptr_array_add(symbolizer->locations, g_memdup2(&location, sizeof location));
    return symbolizer->locations->pdata[symbolizer->locations->len - 1];
}

static void add_source_levels(struct symbolizer *symbolizer, struct dwarf_lines *info,
                              struct source_location location) {
    bool is_installed = location.is_library;
    dwarf_lines_locate(info, location.address, symbolizer->symbolize_level != NAME_OWN_INLINES, symbolizer->frames);
    for (unsigned i = symbolizer->frames->len; i-- > 0;) {
        const struct source_frame *frame = &g_array_index(symbolizer->frames, struct source_frame, i);
        if (frame->function)
            set_function(symbolizer, &location, &(struct symbol){.name = frame->function});
        location.named |= frame->function != NULL;
        location.file = intern(symbolizer, frame->file);
        location.line = frame->line;
        location.is_library = is_installed || is_library_source(location.image, frame->file ?: frame->home ?: "");
        location.outer = keep_location(symbolizer, location);
    }
}

/* The innermost location is the last that it adds. */
static void add_locations(struct symbolizer *symbolizer, const struct module_info *module_info, uint64_t offset,
                          int64_t time_ns) {
    struct source_location location = {.function = module_info->symbol,
                                       .module = module_info->name,
                                       .is_library = module_info->is_installed,
                                       .image = module_info->image,
                                       .address = offset,
                                       .from_ns = INT64_MIN,
                                       .until_ns = INT64_MAX};
    if (module_info->kind == MODULE_JIT)
        name_jit_code(symbolizer, &location, time_ns);
    else if (!module_info->symbol)
        name_compiled_code(symbolizer, module_info, &location);
    location.named = location.function;
    if (!location.named) {
        g_autofree char *place = g_strdup_printf("%s+0x%" PRIx64, module_info->name, offset);
        location.function = intern(symbolizer, place);
    }
    bool wants_dwarf = symbolizer->symbolize_level == NAME_LINES ||
                       (symbolizer->symbolize_level != NAME_SYMBOLS && !module_info->is_installed);
    struct dwarf_lines *info =
        wants_dwarf && module_info->kind == MODULE_FILE ? module_symbols_dwarf_lines(module_info->image) : NULL;
    if (info)
        add_source_levels(symbolizer, info, location);
    else
        keep_location(symbolizer, location);
}

const struct source_location *symbolizer_location(struct symbolizer *symbolizer, struct frame frame, int64_t time_ns) {
    const struct module_info *module_info = module_info_of(symbolizer, frame.module ?: &(struct module){0});
    uint32_t *number = u128_map_at(&symbolizer->location_numbers, (uintptr_t)module_info, frame.offset);
    const struct source_location *known = *number ? symbolizer->locations->pdata[*number - 1] : NULL;
    if (!known || time_ns < known->from_ns || time_ns >= known->until_ns) {
        add_locations(symbolizer, module_info, frame.offset, time_ns);
        *number = symbolizer->locations->len;
    }
    return symbolizer->locations->pdata[*number - 1];
}

const struct source_location *symbolizer_location_in(struct symbolizer *symbolizer, const struct source_location *known,
                                                     uint64_t address) {
    struct source_location location = *source_location_outermost(known);
    location.address = address;
    if (location.image->dwarf_lines)
        add_source_levels(symbolizer, location.image->dwarf_lines, location);
    else
        keep_location(symbolizer, location);
    return symbolizer->locations->pdata[symbolizer->locations->len - 1];
}

void row_set_line(json_object *row, const struct source_location *location) {
    doc_set_string(row, "file", location->file);
    doc_set(row, "line", location->file ? json_object_new_int64(location->line) : NULL);
}

void symbolizer_explain_line(struct symbolizer *symbolizer, const struct source_location *location) {
    if (location->file || !location->image->symtab || location->image->dwarf_lines || *location->module == '[')
        return;
    if (json_object_get_boolean(module_symbols_fact(location->image, "has_dwarf")))
        answer_note(symbolizer->answer,
                    "only the symbols of %s are in the store: its debug information did not fit in the budget "
                    "(max-size), was unreadable, or belongs to no run; --debug-dir can supply it",
                    location->module);
    else
        answer_note(symbolizer->answer,
                    "%s has no debug information, so no lines: build it with -g, or use --debug-dir", location->module);
}

const char *symbolizer_variable(struct symbolizer *symbolizer, const struct region *region, uint64_t address,
                                char **ret_field) {
    struct module_symbols *image = image_of(symbolizer, region->object, NULL, MODULE_FILE);
    const struct symbol *symbol = module_symbols_symbol(image, address - region->bias, SYMBOL_VARIABLE);
    if (!symbol)
        return NULL;
    struct dwarf_lines *info = module_symbols_dwarf_lines(image);
    g_autofree char *path =
        info ? dwarf_lines_member(info, symbol->address, address - region->bias - symbol->address) : NULL;
    g_autofree char *name = symbol_demangle(symbol->name);
    *ret_field = path ? g_strconcat(name, path, NULL) : NULL;
    return intern(symbolizer, name);
}
