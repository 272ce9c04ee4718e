#include "query/symbolize/symbolizer.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/text.h"
#include "base/u128_map.h"
#include "query/answer/subject_notes.h"
#include "query/symbolize/library_source.h"
#include "query/symbolize/runtime_names.h"

/* What symbolization needs of a module. */
struct module_info {
    const char *name, *symbol;
    enum module_kind kind;
    bool is_installed, is_interpreter;
    struct module_symbols *symbols;
};

struct symbolizer {
    const struct store *store;
    struct answer *answer;
    enum symbolize_level level;
    struct debug_dir *debug_dir;
    bool may_open_binaries, suggests_debug_dir, shows_interpreter;
    GStringChunk *strings;
    GHashTable *symbols;   /* struct module_symbols, by interned object key or build id */
    GHashTable *functions; /* struct function_name, by the address of the name in its symbol or DWARF */
    struct u128_map module_numbers, location_numbers;
    GPtrArray *modules, *locations;
    GArray *frames;
    GThread *loader; /* returns the struct module_symbols for `loading` */
    const char *loading;
    unsigned sharers;               /* beside the first owner */
    struct u128_map stored_numbers; /* of the locations from rollups, by the hash of their fields */
    struct module_symbols stored_module;
};

int symbolizer_new(const struct request *request, enum symbolize_level level, const struct store *store,
                   struct answer *answer, struct symbolizer **ret_symbolizer, GError **error) {
    if (request->symbolizer) {
        (*ret_symbolizer = request->symbolizer)->sharers++;
        return 0;
    }
    struct debug_dir *debug_dir = NULL;
    int r = debug_dir_new(request->debug_dirs, &debug_dir, error);
    if (r < 0)
        return r;
    *ret_symbolizer = g_new(struct symbolizer, 1);
    **ret_symbolizer = (struct symbolizer){
        .store = store,
        .answer = answer,
        .level = level,
        .debug_dir = debug_dir,
        .may_open_binaries = !request->is_read_only,
        .suggests_debug_dir = !request->is_for_rollup,
        .shows_interpreter = request->shows_interpreter,
        .strings = g_string_chunk_new(1 << 16),
        .symbols = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)module_symbols_free),
        .functions = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .modules = g_ptr_array_new_with_free_func(g_free),
        .locations = g_ptr_array_new_with_free_func(g_free),
        .frames = g_array_new(FALSE, FALSE, sizeof(struct source_frame)),
    };
    return 0;
}

void symbolizer_free(struct symbolizer *symbolizer) {
    if (!symbolizer || symbolizer->sharers-- > 0)
        return;
    if (symbolizer->loader)
        module_symbols_free(g_thread_join(symbolizer->loader));
    g_string_chunk_free(symbolizer->strings);
    g_hash_table_unref(symbolizer->symbols);
    g_hash_table_unref(symbolizer->functions);
    debug_dir_free(symbolizer->debug_dir);
    u128_map_clear(&symbolizer->module_numbers);
    u128_map_clear(&symbolizer->location_numbers);
    u128_map_clear(&symbolizer->stored_numbers);
    g_ptr_array_unref(symbolizer->modules);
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
    if (!g_hash_table_contains(symbolizer->symbols, symbolizer->loading))
        symbolizer->loader = g_thread_new("symbols", load_kernel, symbolizer);
}

static struct module_symbols *symbols_of(struct symbolizer *symbolizer, const char *key, const char *build_id,
                                         enum module_kind kind) {
    const char *identity = intern(symbolizer, key ?: build_id ?: "");
    if (symbolizer->loader && identity == symbolizer->loading)
        g_hash_table_insert(symbolizer->symbols, (char *)identity, g_thread_join(g_steal_pointer(&symbolizer->loader)));
    struct module_symbols *symbols = g_hash_table_lookup(symbolizer->symbols, identity);
    if (!symbols)
        g_hash_table_insert(symbolizer->symbols, (char *)identity,
                            symbols = module_symbols_new(symbolizer->store, symbolizer->debug_dir, key, build_id,
                                                         *identity ? kind : MODULE_UNKNOWN));
    symbols->build_id = symbols->build_id ?: g_strdup(build_id);
    return symbols;
}

static const struct module_info *module_info_of(struct symbolizer *symbolizer, const struct module *module) {
    static const char *const installed[] = {"/usr/lib/", "/usr/lib64/", "/lib/", "/lib64/", "[", NULL};
    const char *path = intern(symbolizer, module->path ?: "[unknown]");
    uint32_t *number = u128_map_at(&symbolizer->module_numbers, (uintptr_t)path,
                                 (uintptr_t)intern(symbolizer, module->symbol ?: module->object ?: module->build_id));
    if (!*number) {
        const char *name = intern(symbolizer, strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
        struct module_info info = {name,
                                   intern(symbolizer, module->symbol),
                                   module->kind,
                                   text_has_any_prefix(path, installed) || is_runtime_library(name),
                                   is_python_interpreter(name),
                                   symbols_of(symbolizer, module->object, module->build_id, module->kind)};
        if (module->kind == MODULE_FILE && *path == '/' && symbolizer->may_open_binaries)
            info.symbols->path = info.symbols->path ?: path;
        g_ptr_array_add(symbolizer->modules, g_memdup2(&info, sizeof info));
        *number = symbolizer->modules->len;
    }
    return symbolizer->modules->pdata[*number - 1];
}

static void set_function(struct symbolizer *symbolizer, struct source_location *location, const struct symbol *symbol) {
    struct function_name *name = g_hash_table_lookup(symbolizer->functions, symbol->name);
    if (!name) {
        struct function_name found = module_symbols_function_name(location->symbols, symbol);
        found.shown = intern(symbolizer, found.shown);
        g_hash_table_insert(symbolizer->functions, (char *)symbol->name, name = g_memdup2(&found, sizeof found));
    }
    location->function = name->shown;
    location->full_name = name->full;
}

static void symbolize_jit(struct symbolizer *symbolizer, struct source_location *location, int64_t time_ns) {
    struct jit_finding found = {.from_ns = INT64_MIN, .until_ns = INT64_MAX};
    if (location->symbols->jit)
        found = jit_table_find(location->symbols->jit, location->address, time_ns);
    location->from_ns = found.from_ns;
    location->until_ns = found.until_ns;
    location->is_library = false;
    if (found.symbol) {
        location->function = intern(symbolizer, found.symbol->name);
        location->start = found.symbol->address;
        location->size = found.symbol->size;
    } else if (json_object_get_int64(module_symbols_fact(location->symbols, "unread_since_ns"))) {
        answer_note(symbolizer->answer,
                    "a JIT's map or dump was too large or malformed to read, so its frames have no names");
    } else if (found.in_doubt) {
        answer_note(symbolizer->answer,
                    "some JIT frames have no names because their addresses were reused at about that time");
    } else if (!json_object_get_boolean(module_symbols_fact(location->symbols, "has_names")) &&
               !json_object_get_boolean(module_symbols_fact(location->symbols, "has_places"))) {
        answer_note(symbolizer->answer,
                    "JIT frames have no names. HotSpot 17 to 25 on x86-64 must last 0.2 s, and the daemon must be "
                    "allowed to read its memory. Other VMs must write a perf map: 'ringside run --jit' arranges that "
                    "for node (--perf-basic-prof) and other HotSpots, whose callers take -XX:+PreserveFramePointer "
                    "too; OpenJ9 takes -Xjit:perfTool");
    }
}

/* Python's functions are told apart by their files, which are its modules. */
static void symbolize_place(struct symbolizer *symbolizer, struct source_location *location) {
    const struct jit_place *place =
        location->symbols->jit ? jit_table_place(location->symbols->jit, location->address) : NULL;
    location->address = 0;
    if (!place || !place->name)
        return;
    location->place = place;
    location->function = intern(symbolizer, place->name);
    location->file = intern(symbolizer, place->file);
    location->line = place->line;
    location->is_library = place_is_library(place);
    location->start = place->site.start;
    location->size = place->site.size;
    location->address = place->site.start + place->site.offset;
    if (place->kind == PLACE_PYTHON && place->file)
        location->module = intern(symbolizer, strrchr(place->file, '/') ? strrchr(place->file, '/') + 1 : place->file);
}

static void symbolize_native(struct symbolizer *symbolizer, const struct module_info *info,
                             struct source_location *location) {
    const struct symtab *symtab = location->symbols->symtab;
    struct answer *answer = symbolizer->answer;
    if (!symtab && symbolizer->store->bundle) {
        if (info->kind == MODULE_FILE && location->symbols->build_id)
            subject_note_add(answer, NOTE_NO_RECORDED_SYMBOLS, info->name);
        else if (info->kind == MODULE_FILE && !location->symbols->key && *info->name != '[')
            subject_note_add(answer, NOTE_NO_BUILD_ID, info->name);
        return;
    }
    if (!symtab && info->kind == MODULE_KERNEL)
        answer_note(answer, "the kernel's symbols are not in the store: they did not fit in the budget, are not "
                            "archived yet, or the daemon lacked CAP_SYSLOG and a kernel.kptr_restrict below 2");
    else if (!symtab && info->kind == MODULE_FILE)
        subject_note_add(answer, NOTE_NO_STORED_SYMBOLS, info->name);
    if (!symtab ||
        (info->kind != MODULE_KERNEL && !elf_segments_address(symtab->segments, location->address, &location->address)))
        return;
    const struct symbol *symbol = module_symbols_symbol(location->symbols, location->address, SYMBOL_FUNCTION);
    if (symbol) {
        set_function(symbolizer, location, symbol);
        location->start = symbol->address;
        location->size = symbol->size;
    } else if (symbolizer->suggests_debug_dir && *info->name != '[' && !is_runtime_library(info->name) &&
               json_object_get_boolean(module_symbols_fact(location->symbols, "stripped"))) {
        subject_note_add(answer, NOTE_STRIPPED, info->name);
    }
}

static const struct source_location *append_location(struct symbolizer *symbolizer, struct source_location location) {
    g_ptr_array_add(symbolizer->locations, g_memdup2(&location, sizeof location));
    return symbolizer->locations->pdata[symbolizer->locations->len - 1];
}

static void add_inline_levels(struct symbolizer *symbolizer, struct dwarf_lines *lines,
                              struct source_location location) {
    bool is_installed = location.is_library;
    dwarf_lines_locate(lines, location.address, symbolizer->level != SYMBOLIZE_OWN_INLINES, symbolizer->frames);
    for (unsigned i = symbolizer->frames->len; i-- > 0;) {
        const struct source_frame *frame = &g_array_index(symbolizer->frames, struct source_frame, i);
        if (frame->function)
            set_function(symbolizer, &location, &(struct symbol){.name = frame->function});
        location.named |= frame->function != NULL;
        location.file = intern(symbolizer, frame->file);
        location.line = frame->line;
        location.is_library = is_installed || is_library_source(location.symbols, frame->file ?: frame->home ?: "");
        location.outer = append_location(symbolizer, location);
    }
}

/* Appends a location for each level of inlining, the innermost last. */
static void add_locations(struct symbolizer *symbolizer, const struct module_info *info, uint64_t offset,
                          int64_t time_ns) {
    struct source_location location = {.function = info->symbol,
                                       .module = info->name,
                                       .is_library = info->is_installed,
                                       .symbols = info->symbols,
                                       .address = offset,
                                       .from_ns = INT64_MIN,
                                       .until_ns = INT64_MAX,
                                       .is_interpreter = info->is_interpreter};
    if (info->kind == MODULE_JIT)
        symbolize_jit(symbolizer, &location, time_ns);
    else if (info->kind == MODULE_RUNTIME)
        symbolize_place(symbolizer, &location);
    else if (!info->symbol)
        symbolize_native(symbolizer, info, &location);
    location.named = location.function;
    if (!location.named) {
        g_autofree char *place = info->kind == MODULE_RUNTIME ? g_strconcat(info->name, " unknown", NULL)
                                                              : g_strdup_printf("%s+0x%" PRIx64, info->name, offset);
        location.function = intern(symbolizer, place);
    }
    bool wants_dwarf =
        symbolizer->level == SYMBOLIZE_LINES || (symbolizer->level != SYMBOLIZE_SYMBOLS && !info->is_installed);
    struct dwarf_lines *lines =
        wants_dwarf && info->kind == MODULE_FILE ? module_symbols_dwarf_lines(info->symbols) : NULL;
    if (lines)
        add_inline_levels(symbolizer, lines, location);
    else
        append_location(symbolizer, location);
}

const struct source_location *symbolizer_location(struct symbolizer *symbolizer, struct frame frame, int64_t time_ns) {
    const struct module_info *info = module_info_of(symbolizer, frame.module ?: &(struct module){0});
    uint32_t *number = u128_map_at(&symbolizer->location_numbers, (uintptr_t)info, frame.offset);
    const struct source_location *known = *number ? symbolizer->locations->pdata[*number - 1] : NULL;
    if (!known || time_ns < known->from_ns || time_ns >= known->until_ns) {
        add_locations(symbolizer, info, frame.offset, time_ns);
        *number = symbolizer->locations->len;
    }
    return symbolizer->locations->pdata[*number - 1];
}

const struct source_location *symbolizer_location_in(struct symbolizer *symbolizer, const struct source_location *known,
                                                     uint64_t address) {
    struct source_location location = *source_location_outermost(known);
    location.address = address;
    if (location.symbols->dwarf_lines)
        add_inline_levels(symbolizer, location.symbols->dwarf_lines, location);
    else
        append_location(symbolizer, location);
    return symbolizer->locations->pdata[symbolizer->locations->len - 1];
}

void symbolizer_drop_interpreter(const struct symbolizer *symbolizer, GPtrArray *locations) {
    const struct source_location *const *all = (const void *)locations->pdata;
    unsigned count = 0;
    while (count < locations->len && all[count]->is_interpreter)
        count++;
    if (count && count < locations->len && all[count]->place && !symbolizer->shows_interpreter)
        g_ptr_array_remove_range(locations, 0, count);
}

const char *symbolizer_intern(struct symbolizer *symbolizer, const char *text) {
    return intern(symbolizer, text);
}

const struct source_location *symbolizer_stored_location(struct symbolizer *symbolizer, struct source_location stored,
                                                         int64_t time_ns) {
    stored.function = intern(symbolizer, stored.function);
    stored.full_name = intern(symbolizer, stored.full_name);
    stored.module = intern(symbolizer, stored.module ?: "");
    stored.file = symbolizer->level >= SYMBOLIZE_OWN_LINES ? intern(symbolizer, stored.file) : NULL;
    stored.line = stored.file ? stored.line : 0;
    stored.symbols = &symbolizer->stored_module;
    stored.symbols->sampled_ns = MIN(stored.symbols->sampled_ns ?: time_ns, time_ns);
    if (stored.outer && symbolizer->level == SYMBOLIZE_SYMBOLS)
        return stored.outer;
    const uintptr_t key[] = {(uintptr_t)stored.function, (uintptr_t)stored.full_name, (uintptr_t)stored.module,
                             (uintptr_t)stored.file,     (uintptr_t)stored.outer,     stored.line,
                             stored.is_library};
    XXH128_hash_t hash = XXH3_128bits(key, sizeof key);
    uint32_t *number = u128_map_at(&symbolizer->stored_numbers, hash.low64, hash.high64);
    if (!*number) {
        append_location(symbolizer, stored);
        *number = symbolizer->locations->len;
    }
    return symbolizer->locations->pdata[*number - 1];
}

void row_set_line(json_object *row, const struct source_location *location) {
    doc_set_string(row, "file", location->file);
    row_set_if(row, "line", location->file != NULL, location->line);
}

void symbolizer_explain_line(struct symbolizer *symbolizer, const struct source_location *location) {
    if (location->place && location->file &&
        json_object_get_boolean(module_symbols_fact(location->symbols, "has_inexact_lines")))
        answer_note(symbolizer->answer, "compiled Java code has the line and the inlined method of the next safepoint, "
                                        "which may be a neighbour's; 'ringside run --jit' makes them exact");
    if (!symbolizer->suggests_debug_dir || location->file || !location->symbols->symtab ||
        location->symbols->dwarf_lines || *location->module == '[')
        return;
    if (json_object_get_boolean(module_symbols_fact(location->symbols, "has_dwarf")))
        subject_note_add(symbolizer->answer, NOTE_NO_STORED_DEBUG_INFO, location->module);
    else
        subject_note_add(symbolizer->answer, NOTE_NO_DEBUG_INFO, location->module);
}

struct global_variable symbolizer_global(struct symbolizer *symbolizer, const struct region *region, uint64_t address) {
    return module_symbols_variable(symbols_of(symbolizer, region->object, NULL, MODULE_FILE), address - region->bias);
}

const char *symbolizer_variable(struct symbolizer *symbolizer, const struct region *region, uint64_t address,
                                char **ret_field) {
    struct global_variable variable = symbolizer_global(symbolizer, region, address);
    if (!variable.symbol)
        return NULL;
    g_autofree char *name = symbol_demangle(variable.symbol->name);
    auto_data_member struct data_member member = data_member_find(&variable.type, variable.offset, false);
    *ret_field = variable.type.size ? g_strconcat(name, member.path->str, NULL) : NULL;
    return intern(symbolizer, name);
}
