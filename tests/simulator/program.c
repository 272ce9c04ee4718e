#include "program.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/fd.h"
#include "elf/elf_file.h"

struct program {
    struct elf_file *file;
    Dwarf *dwarf;       /* NULL without debug information */
    GHashTable *places; /* those found so far */
};

struct program *program_open(const char *path) {
    struct elf_file *file = elf_file_adopt(open_regular_file(path));
    if (!file)
        g_error("%s is not an ELF file", path);
    struct program program = {file, dwarf_begin(file->fd, DWARF_C_READ),
                              g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return g_memdup2(&program, sizeof program);
}

void program_free(struct program *program) {
    g_hash_table_unref(program->places);
    dwarf_end(program->dwarf);
    elf_file_free(program->file);
    g_free(program);
}

static GElf_Sym find_symbol(const struct program *program, const char *name) {
    GElf_Shdr header;
    Elf_Data *table = elf_getdata(elf_file_section(program->file, ".symtab", &header), NULL);
    GElf_Sym symbol;
    for (int i = 0; table && gelf_getsym(table, i, &symbol); i++)
        if (g_strcmp0(elf_strptr(program->file->elf, header.sh_link, symbol.st_name), name) == 0)
            return symbol;
    g_error("the program has no symbol '%s'", name);
}

static bool source_line_holds(const struct program *program, uint64_t address, const char *text) {
    Dwarf_Die unit;
    Dwarf_Line *row = dwarf_addrdie(program->dwarf, address, &unit) ? dwarf_getsrc_die(&unit, address) : NULL;
    int number = 0;
    if (dwarf_lineno(row, &number) != 0 || number < 1)
        return false;
    Dwarf_Attribute folder;
    g_autofree char *path = g_canonicalize_filename(dwarf_linesrc(row, NULL, NULL),
                                                    dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &folder)));
    g_autofree char *source = NULL;
    if (!g_file_get_contents(path, &source, NULL, NULL))
        return false;
    g_auto(GStrv) lines = g_strsplit(source, "\n", -1);
    return (unsigned)number <= g_strv_length(lines) && strstr(lines[number - 1], text);
}

static uint64_t search_code(const struct program *program, const char *place) {
    g_auto(GStrv) parts = g_strsplit(place, "@", 2);
    GElf_Sym function = find_symbol(program, parts[0]);
    uint64_t offset = 0;
    for (uint64_t address = function.st_value; address < function.st_value + function.st_size; address++)
        if ((!parts[1] || source_line_holds(program, address, parts[1])) &&
            elf_segments_offset(program->file->segments, address, &offset))
            return offset;
    g_error("the program has no code at '%s'", place);
}

uint64_t program_find_code(struct program *program, const char *place) {
    if (*place == '+')
        return g_ascii_strtoull(place, NULL, 16);
    if (!g_hash_table_contains(program->places, place))
        g_hash_table_insert(program->places, g_strdup(place), GSIZE_TO_POINTER(search_code(program, place)));
    return GPOINTER_TO_SIZE(g_hash_table_lookup(program->places, place));
}

uint64_t program_find_variable(const struct program *program, const char *name) {
    return find_symbol(program, name).st_value;
}
