#include "query/symbolize/module_symbols.h"

#include "base/fd.h"
#include "dwarf/split_files.h"
#include "elf/debug_file.h"
#include "elf/debug_image.h"
#include "store/object.h"
#include "symbols/elf_symbols.h"

#include <errno.h>
#include <fcntl.h>

json_object *module_symbols_fact(const struct module_symbols *module, const char *key) {
    return doc_get(module->jit ? jit_table_facts(module->jit) : module->symtab ? module->symtab->facts : NULL, key);
}

static const GPtrArray *debug_files(struct module_symbols *module) {
    struct binary_identity marks = {
        module->build_id, module->key, json_object_get_string(module_symbols_fact(module, "debuglink")),
        (uint32_t)json_object_get_int64(module_symbols_fact(module, "debuglink_crc")), !module->symtab};
    return module->debug_files = module->debug_files ?: debug_dir_find(module->debug_dir, marks);
}

/* A separate debug file keeps the sections of the code, but not their contents. */
static const struct elf_file *find_binary(struct module_symbols *module) {
    GElf_Shdr header;
    for (unsigned i = 0; i < debug_files(module)->len; i++)
        if (elf_file_section(module->debug_files->pdata[i], ".text", &header))
            return module->debug_files->pdata[i];
    return NULL;
}

static struct symtab *read_debug_symbols(struct module_symbols *module) {
    g_autoptr(symtab_builder) builder = symtab_builder_new();
    g_autoptr(json_object) facts = json_object_new_object();
    for (unsigned i = 0; i < debug_files(module)->len; i++)
        elf_symbols_add(module->debug_files->pdata[i], builder);
    const struct elf_file *binary = find_binary(module);
    doc_set_int(facts, "machine", binary ? binary->header.e_machine : EM_NONE);
    auto_bytes struct bytes archived = {0};
    symtab_builder_finish(builder, binary ? binary->segments : NULL, facts, &archived);
    struct symtab *symtab = NULL;
    symtab_load(&archived, &symtab);
    return symtab;
}

struct module_symbols *module_symbols_new(const struct store *store, struct debug_dir *debug_dir, const char *key,
                                          const char *build_id, enum module_kind kind) {
    struct module_symbols *module = g_new(struct module_symbols, 1);
    *module = (struct module_symbols){
        .key = g_strdup(key), .build_id = g_strdup(build_id), .store = store, .debug_dir = debug_dir};
    auto_bytes struct bytes archived = {0};
    bool is_jit = kind == MODULE_JIT || kind == MODULE_RUNTIME;
    bool is_archived = object_read(store, key, is_jit ? OBJECT_JIT : OBJECT_SYMBOLS, &archived) == 0;
    if (is_archived && is_jit)
        module->jit = jit_table_load(&archived);
    else if (is_archived)
        symtab_load(&archived, &module->symtab);
    if (!module->symtab && kind == MODULE_FILE && find_binary(module))
        module->symtab = read_debug_symbols(module);
    return module;
}

void module_symbols_free(struct module_symbols *module) {
    if (!module)
        return;
    g_free(module->key);
    g_free(module->build_id);
    g_free(module->go_root);
    duplicate_names_free(module->duplicates);
    symtab_free(module->symtab);
    symtab_free(module->debug_symtab);
    jit_table_free(module->jit);
    jit_table_free(module->jit_code);
    g_clear_pointer(&module->debug_files, g_ptr_array_unref);
    dwarf_lines_free(module->dwarf_lines);
    bytes_clear(&module->code);
    g_free(module);
}

const struct symbol *module_symbols_symbol(struct module_symbols *module, uint64_t address, enum symbol_kind kind) {
    const struct symbol *symbol = module->symtab ? symtab_find(module->symtab, address, kind) : NULL;
    if (symbol || !json_object_get_boolean(module_symbols_fact(module, "stripped")))
        return symbol;
    module->debug_symtab = module->debug_symtab ?: read_debug_symbols(module);
    return module->debug_symtab ? symtab_find(module->debug_symtab, address, kind) : NULL;
}

static const char *find_source(void *module, uint64_t address) {
    struct dwarf_lines *info = module_symbols_dwarf_lines(module);
    if (!info)
        return NULL;
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct source_frame));
    dwarf_lines_locate(info, address, true, frames);
    return g_array_index(frames, struct source_frame, frames->len - 1).file;
}

struct function_name module_symbols_function_name(struct module_symbols *module, const struct symbol *symbol) {
    if (!module->duplicates && json_object_get_boolean(module_symbols_fact(module, "stripped")))
        module->debug_symtab = module->debug_symtab ?: read_debug_symbols(module);
    bool has_more_symbols = module->debug_symtab && module->debug_symtab->symbols->len > module->symtab->symbols->len;
    module->duplicates =
        module->duplicates
            ?: duplicate_names_new(has_more_symbols ? module->debug_symtab : module->symtab, find_source, module);
    return duplicate_names_name(module->duplicates, symbol);
}

static void copy_dwarf(struct module_symbols *module, const struct elf_file *file, struct bytes *dwarf,
                       struct bytes *alt) {
    const char *path = NULL;
    g_autofree char *alt_id = debug_alt_link_of(file, &path);
    g_autoptr(GPtrArray) alts = alt_id ? debug_dir_find(module->debug_dir, (struct binary_identity){alt_id}) : NULL;
    dwarf->size = debug_image_write(file, copy_to_bytes, dwarf) == 0 ? dwarf->size : 0;
    if (alts && alts->len && debug_image_write(alts->pdata[0], copy_to_bytes, alt) < 0)
        alt->size = 0;
}

static void read_part(const struct module_symbols *module, enum object_part part, struct bytes *out) {
    if (object_read(module->store, module->key, part, out) < 0)
        bytes_clear(out);
}

/* Looks for split DWARF beside a file under --debug-dir, or where the compiler wrote it. */
static void copy_split_dwarf(struct module_symbols *module, struct bytes *series) {
    auto_fd int root_fd = open("/", O_PATH | O_CLOEXEC);
    for (unsigned i = 0; !series->size && i < debug_files(module)->len; i++) {
        const struct elf_file *file = module->debug_files->pdata[i];
        g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", file->fd), *path = g_file_read_link(link, NULL);
        if (path && split_dwarf_write(file, root_fd, path, copy_to_bytes, series) < 0)
            series->size = 0;
    }
}

/* The store lacks the units that were rebuilt before they could be copied. */
static void add_split_dwarf(struct module_symbols *module) {
    auto_bytes struct bytes stored = {0}, found = {0};
    read_part(module, OBJECT_SPLIT_DEBUG, &stored);
    copy_split_dwarf(module, &found);
    dwarf_lines_add_split(module->dwarf_lines, found.size > stored.size ? &found : &stored);
}

struct dwarf_lines *module_symbols_dwarf_lines(struct module_symbols *module) {
    if (module->tried_dwarf_lines || !module->symtab)
        return module->dwarf_lines;
    module->tried_dwarf_lines = true;
    auto_bytes struct bytes dwarf = {0}, alt = {0};
    read_part(module, OBJECT_DEBUG, &dwarf);
    read_part(module, OBJECT_ALT_DEBUG, &alt);
    for (unsigned i = 0; !dwarf.size && i < debug_files(module)->len; i++)
        if (debug_image_has_source(module->debug_files->pdata[i]))
            copy_dwarf(module, module->debug_files->pdata[i], &dwarf, &alt);
    module->dwarf_lines = dwarf.size ? dwarf_lines_new(&dwarf, &alt) : NULL;
    if (module->dwarf_lines && dwarf_lines_lacks_split(module->dwarf_lines))
        add_split_dwarf(module);
    return module->dwarf_lines;
}

static void read_code(struct module_symbols *module) {
    int r = object_read(module->store, module->key, OBJECT_CODE, &module->code);
    module->tried_code = true;
    module->is_code_denied = r == -EACCES;
    if (r == 0 && module->jit)
        module->jit_code = jit_table_load(&module->code);
    if (r == 0 || module->jit)
        return;
    bytes_clear(&module->code);
    g_autoptr(elf_file) original = module->path ? elf_file_adopt(open_regular_file(module->path)) : NULL;
    const struct elf_file *binary =
        original && elf_file_has_key(original, module->key) ? original : find_binary(module);
    if (binary)
        copy_code(binary, copy_to_bytes, &module->code);
}

struct span module_symbols_code(struct module_symbols *module, uint64_t address, int64_t time_ns) {
    if (!module->symtab && !module->jit)
        return (struct span){0};
    if (!module->tried_code)
        read_code(module);
    if (module->jit)
        return jit_table_code(module->jit_code ?: module->jit, address, time_ns);
    struct span all = span_of(module->code.data, module->code.size);
    for (unsigned i = 0; i < module->symtab->segments->len; i++) {
        const struct elf_segment *segment = &g_array_index(module->symtab->segments, struct elf_segment, i);
        struct span code = span_take(&all, segment->executable ? segment->file_size : 0);
        if (address - segment->address < span_left(&code))
            return (struct span){code.at + (address - segment->address), code.end};
    }
    return (struct span){0};
}

struct global_variable module_symbols_variable(struct module_symbols *module, uint64_t address) {
    struct global_variable variable = {module_symbols_symbol(module, address, SYMBOL_VARIABLE)};
    struct dwarf_lines *lines = variable.symbol ? module_symbols_dwarf_lines(module) : NULL;
    Dwarf_Die *die = lines ? dwarf_lines_variable(lines, variable.symbol->address) : NULL;
    if (die)
        data_type_of(die, &variable.type);
    variable.offset = variable.symbol ? address - variable.symbol->address : 0;
    return variable;
}
