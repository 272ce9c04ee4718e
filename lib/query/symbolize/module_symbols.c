#include "query/symbolize/module_symbols.h"

#include "base/fd.h"
#include "dwarf/split_files.h"
#include "elf/debug_file.h"
#include "elf/debug_image.h"
#include "store/object.h"
#include "symbols/elf_symbols.h"

#include <errno.h>
#include <fcntl.h>

json_object *module_symbols_fact(const struct module_symbols *image, const char *key) {
    return doc_get(image->jit ? jit_table_facts(image->jit) : image->symtab ? image->symtab->facts : NULL, key);
}

static const GPtrArray *found_files(struct module_symbols *image) {
    struct binary_marks marks = {
        image->build_id, image->key, json_object_get_string(module_symbols_fact(image, "debuglink")),
        (uint32_t)json_object_get_int64(module_symbols_fact(image, "debuglink_crc")), !image->symtab};
    return image->found_files = image->found_files ?: debug_dir_find(image->debug_dir, marks);
}

/* A separate debug file keeps the sections of the code, but not their contents. */
static const struct elf_file *found_binary(struct module_symbols *image) {
    GElf_Shdr header;
    for (unsigned i = 0; i < found_files(image)->len; i++)
        if (elf_file_section(image->found_files->pdata[i], ".text", &header))
            return image->found_files->pdata[i];
    return NULL;
}

static struct symtab *read_found_symbols(struct module_symbols *image) {
    g_autoptr(symtab_builder) builder = symtab_builder_new();
    g_autoptr(json_object) facts = json_object_new_object();
    for (unsigned i = 0; i < found_files(image)->len; i++)
        elf_symbols_add(image->found_files->pdata[i], builder);
    const struct elf_file *binary = found_binary(image);
    doc_set_int(facts, "machine", binary ? binary->header.e_machine : EM_NONE);
    auto_bytes struct bytes archived = {0};
    symtab_builder_finish(builder, binary ? binary->segments : NULL, facts, &archived);
    struct symtab *symtab = NULL;
    symtab_load(&archived, &symtab);
    return symtab;
}

struct module_symbols *module_symbols_new(const struct store *store, struct debug_dir *debug_dir, const char *key,
                                          const char *build_id, enum module_kind kind) {
    struct module_symbols *image = g_new(struct module_symbols, 1);
    *image = (struct module_symbols){
        .key = g_strdup(key), .build_id = g_strdup(build_id), .store = store, .debug_dir = debug_dir};
    auto_bytes struct bytes archived = {0};
    bool is_archived = object_read(store, key, kind == MODULE_JIT ? OBJECT_JIT : OBJECT_SYMBOLS, &archived) == 0;
    if (is_archived && kind == MODULE_JIT)
        image->jit = jit_table_load(&archived);
    else if (is_archived)
        symtab_load(&archived, &image->symtab);
    if (!image->symtab && kind == MODULE_FILE && found_binary(image))
        image->symtab = read_found_symbols(image);
    return image;
}

void module_symbols_free(struct module_symbols *image) {
    if (!image)
        return;
    g_free(image->key);
    g_free(image->build_id);
    g_free(image->go_root);
    duplicate_names_free(image->duplicates);
    symtab_free(image->symtab);
    symtab_free(image->more_symbols);
    jit_table_free(image->jit);
    jit_table_free(image->jit_code);
    g_clear_pointer(&image->found_files, g_ptr_array_unref);
    dwarf_lines_free(image->dwarf_lines);
    bytes_clear(&image->code);
    g_free(image);
}

const struct symbol *module_symbols_symbol(struct module_symbols *image, uint64_t address, enum symbol_kind kind) {
    const struct symbol *symbol = image->symtab ? symtab_find(image->symtab, address, kind) : NULL;
    if (symbol || !json_object_get_boolean(module_symbols_fact(image, "stripped")))
        return symbol;
    image->more_symbols = image->more_symbols ?: read_found_symbols(image);
    return image->more_symbols ? symtab_find(image->more_symbols, address, kind) : NULL;
}

static const char *find_source(void *image, uint64_t address) {
    struct dwarf_lines *info = module_symbols_dwarf_lines(image);
    if (!info)
        return NULL;
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct source_frame));
    dwarf_lines_locate(info, address, true, frames);
    return g_array_index(frames, struct source_frame, frames->len - 1).file;
}

struct function_name module_symbols_function_name(struct module_symbols *image, const struct symbol *symbol) {
    if (!image->duplicates && json_object_get_boolean(module_symbols_fact(image, "stripped")))
        image->more_symbols = image->more_symbols ?: read_found_symbols(image);
    bool has_more = image->more_symbols && image->more_symbols->symbols->len > image->symtab->symbols->len;
    image->duplicates =
        image->duplicates ?: duplicate_names_new(has_more ? image->more_symbols : image->symtab, find_source, image);
    return duplicate_names_name(image->duplicates, symbol);
}

static void copy_found_dwarf(struct module_symbols *image, const struct elf_file *file, struct bytes *dwarf,
                             struct bytes *alt) {
    const char *path = NULL;
    g_autofree char *alt_id = debug_alt_link_of(file, &path);
    g_autoptr(GPtrArray) alts = alt_id ? debug_dir_find(image->debug_dir, (struct binary_marks){alt_id}) : NULL;
    dwarf->size = debug_image_write(file, copy_to_bytes, dwarf) == 0 ? dwarf->size : 0;
    if (alts && alts->len && debug_image_write(alts->pdata[0], copy_to_bytes, alt) < 0)
        alt->size = 0;
}

static void read_part(const struct module_symbols *image, enum object_part part, struct bytes *out) {
    if (object_read(image->store, image->key, part, out) < 0)
        bytes_clear(out);
}

/* Beside a file under --debug-dir, or where the compiler wrote it. */
static void copy_found_split_dwarf(struct module_symbols *image, struct bytes *series) {
    auto_fd int root_fd = open("/", O_PATH | O_CLOEXEC);
    for (unsigned i = 0; !series->size && i < found_files(image)->len; i++) {
        const struct elf_file *file = image->found_files->pdata[i];
        g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", file->fd), *path = g_file_read_link(link, NULL);
        if (path && split_dwarf_write(file, root_fd, path, copy_to_bytes, series) < 0)
            series->size = 0;
    }
}

/* The store lacks the units that were rebuilt before they could be copied. */
static void add_split_dwarf(struct module_symbols *image) {
    auto_bytes struct bytes stored = {0}, found = {0};
    read_part(image, OBJECT_SPLIT_DEBUG, &stored);
    copy_found_split_dwarf(image, &found);
    dwarf_lines_add_split(image->dwarf_lines, found.size > stored.size ? &found : &stored);
}

struct dwarf_lines *module_symbols_dwarf_lines(struct module_symbols *image) {
    if (image->has_sought_dwarf_lines || !image->symtab)
        return image->dwarf_lines;
    image->has_sought_dwarf_lines = true;
    auto_bytes struct bytes dwarf = {0}, alt = {0};
    read_part(image, OBJECT_DEBUG, &dwarf);
    read_part(image, OBJECT_ALT_DEBUG, &alt);
    for (unsigned i = 0; !dwarf.size && i < found_files(image)->len; i++)
        if (debug_image_has_source(image->found_files->pdata[i]))
            copy_found_dwarf(image, image->found_files->pdata[i], &dwarf, &alt);
    image->dwarf_lines = dwarf.size ? dwarf_lines_new(&dwarf, &alt) : NULL;
    if (image->dwarf_lines && dwarf_lines_lacks_split(image->dwarf_lines))
        add_split_dwarf(image);
    return image->dwarf_lines;
}

static void read_code(struct module_symbols *image) {
    int r = object_read(image->store, image->key, OBJECT_CODE, &image->code);
    image->has_sought_code = true;
    image->is_code_denied = r == -EACCES;
    if (r == 0 && image->jit)
        image->jit_code = jit_table_load(&image->code);
    if (r == 0 || image->jit)
        return;
    bytes_clear(&image->code);
    g_autoptr(elf_file) original = image->path ? elf_file_adopt(open_regular_file(image->path)) : NULL;
    const struct elf_file *binary = original && elf_file_has_key(original, image->key) ? original : found_binary(image);
    if (binary)
        copy_code(binary, copy_to_bytes, &image->code);
}

struct span module_symbols_code(struct module_symbols *image, uint64_t address, int64_t time_ns) {
    if (!image->symtab && !image->jit)
        return (struct span){0};
    if (!image->has_sought_code)
        read_code(image);
    if (image->jit)
        return jit_table_code(image->jit_code ?: image->jit, address, time_ns);
    struct span all = span_of(image->code.data, image->code.size);
    for (unsigned i = 0; i < image->symtab->segments->len; i++) {
        const struct elf_segment *segment = &g_array_index(image->symtab->segments, struct elf_segment, i);
        struct span code = span_take(&all, segment->executable ? segment->file_size : 0);
        if (address - segment->address < span_left(&code))
            return (struct span){code.at + (address - segment->address), code.end};
    }
    return (struct span){0};
}
