#include "symbols/elf_symbols.h"

#include "base/units.h"

#define TABLE_SIZE_MAX (128 * MIB)
#define NAMES_SIZE_MAX (256 * MIB)

/* A symbol table with its names. */
struct table {
    Elf_Data *symbols, *names;
};

static bool open_table(const struct elf_file *file, Elf_Scn *section, struct table *ret_table) {
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header))
        return false;
    *ret_table = (struct table){elf_section_data(section, TABLE_SIZE_MAX),
                                elf_section_data(elf_getscn(file->elf, header.sh_link), NAMES_SIZE_MAX)};
    return ret_table->symbols && ret_table->names && ret_table->names->d_size > 0 &&
           ((const char *)ret_table->names->d_buf)[ret_table->names->d_size - 1] == '\0';
}

static const char *name_of(const struct table *table, const GElf_Sym *symbol) {
    return symbol->st_name < table->names->d_size ? (const char *)table->names->d_buf + symbol->st_name : "";
}

static int rank_of(const GElf_Sym *symbol) {
    unsigned binding = GELF_ST_BIND(symbol->st_info);
    return binding == STB_GLOBAL ? 2 : binding == STB_WEAK ? 1 : 0;
}

static void add_symbol(const struct elf_file *file, const GElf_Sym *symbol, const char *name, bool complete,
                       struct symtab_builder *builder) {
    GElf_Shdr section;
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE ||
        !gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &section) || !(section.sh_flags & SHF_ALLOC))
        return;
    unsigned type = GELF_ST_TYPE(symbol->st_info);
    bool is_label = type == STT_NOTYPE && section.sh_flags & SHF_EXECINSTR && *name != '$' && *name != '.';
    bool is_code = type == STT_FUNC || type == STT_GNU_IFUNC || is_label;
    /* Without a size, only a table that lists every function can tell where this one ends. */
    if (symbol->st_size ? !is_code && type != STT_OBJECT : !is_code || !complete)
        return;
    g_autofree char *unversioned = strchr(name, '@') ? g_strndup(name, strcspn(name, "@")) : NULL;
    struct symbol found = {symbol->st_value, symbol->st_size, unversioned ?: name,
                           is_code ? SYMBOL_FUNCTION : SYMBOL_VARIABLE};
    symtab_builder_add(builder, found, rank_of(symbol), section.sh_addr + section.sh_size);
}

bool elf_symbols_add(const struct elf_file *file, struct symtab_builder *builder) {
    bool has_symtab = false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        struct table table;
        if (!gelf_getshdr(section, &header) || (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) ||
            !open_table(file, section, &table))
            continue;
        has_symtab |= header.sh_type == SHT_SYMTAB;
        GElf_Sym symbol;
        for (int i = 0; gelf_getsym(table.symbols, i, &symbol); i++)
            add_symbol(file, &symbol, name_of(&table, &symbol), header.sh_type == SHT_SYMTAB, builder);
    }
    return has_symtab;
}
