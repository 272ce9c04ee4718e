#include "symbols/elf_symbols.h"

#include <lzma.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "base/u128_map.h"
#include "base/units.h"
#include "elf/go_binary.h"

#define TABLE_SIZE_MAX (128 * MIB)
#define NAMES_SIZE_MAX (256 * MIB)
#define STUBS_SIZE_MAX (16 * MIB)
#define EMBEDDED_SIZE_MAX (128 * MIB)

/* A symbol table with its names. */
struct symbol_section {
    Elf_Data *symbols, *names;
};

static bool open_table(const struct elf_file *file, Elf_Scn *section, struct symbol_section *ret_table) {
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header))
        return false;
    *ret_table = (struct symbol_section){elf_section_data(section, TABLE_SIZE_MAX),
                                         elf_section_data(elf_getscn(file->elf, header.sh_link), NAMES_SIZE_MAX)};
    return ret_table->symbols && ret_table->names && ret_table->names->d_size > 0 &&
           ((const char *)ret_table->names->d_buf)[ret_table->names->d_size - 1] == '\0';
}

static const char *name_of(const struct symbol_section *table, const GElf_Sym *symbol) {
    return symbol->st_name < table->names->d_size ? (const char *)table->names->d_buf + symbol->st_name : "";
}

static int rank_of(const GElf_Sym *symbol) {
    unsigned binding = GELF_ST_BIND(symbol->st_info);
    return binding == STB_GLOBAL ? 2 : binding == STB_WEAK ? 1 : 0;
}

static void add_symbol(const struct elf_file *file, const GElf_Sym *symbol, const char *name, const char *source,
                       bool complete, struct symtab_builder *builder) {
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
                           is_code ? SYMBOL_FUNCTION : SYMBOL_VARIABLE,
                           is_code && *source && GELF_ST_BIND(symbol->st_info) == STB_LOCAL ? source : NULL};
    symtab_builder_add(builder, found, g_str_has_prefix(name, "__GI_") ? -1 : rank_of(symbol),
                       section.sh_addr + section.sh_size);
}

static bool add_tables(const struct elf_file *file, struct symtab_builder *builder) {
    bool has_symtab = false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        struct symbol_section table;
        if (!gelf_getshdr(section, &header) || (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) ||
            !open_table(file, section, &table))
            continue;
        has_symtab |= header.sh_type == SHT_SYMTAB;
        GElf_Sym symbol;
        const char *source = ""; /* local symbols follow the STT_FILE symbol of their file */
        for (int i = 0; gelf_getsym(table.symbols, i, &symbol); i++) {
            source = GELF_ST_TYPE(symbol.st_info) == STT_FILE ? name_of(&table, &symbol) : source;
            add_symbol(file, &symbol, name_of(&table, &symbol), source, header.sh_type == SHT_SYMTAB, builder);
        }
    }
    return has_symtab;
}

static bool is_got_relocation(const struct elf_file *file, uint64_t type) {
    return file->header.e_machine == EM_AARCH64 ? type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT
                                                : type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
}

/* Maps each GOT slot to the imported function that fills it. */
static void find_imports(const struct elf_file *file, struct u128_map *slots, GPtrArray *names) {
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        struct symbol_section table;
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
            !open_table(file, elf_getscn(file->elf, header.sh_link), &table))
            continue;
        Elf_Data *relocations = elf_section_data(section, TABLE_SIZE_MAX);
        GElf_Rela relocation;
        GElf_Sym symbol;
        for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
            if (!is_got_relocation(file, GELF_R_TYPE(relocation.r_info)) ||
                !gelf_getsym(table.symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
                continue;
            g_ptr_array_add(names, (char *)name_of(&table, &symbol));
            *u128_map_at(slots, relocation.r_offset, 0) = names->len;
        }
    }
}

/* The two readers look for a PLT stub at `address`, where `code` starts. They return the stub's size, or how much to
 * skip, and set the address of the GOT slot if there is a stub. */
static size_t read_x86_stub(struct span code, uint64_t address, const GElf_Shdr *section, uint64_t *ret_slot) {
    static const uint8_t jump[] = {0xff, 0x25};
    int32_t distance = 0;
    size_t size = section->sh_entsize == 8 ? 8 : 16;
    const uint8_t *found =
        code.at && span_left(&code) >= size ? memmem(code.at, size - sizeof distance, jump, sizeof jump) : NULL;
    if (found && found + sizeof jump + sizeof distance <= code.end) {
        memcpy(&distance, found + sizeof jump, sizeof distance);
        *ret_slot = address + (size_t)(found - code.at) + sizeof jump + sizeof distance + (uint64_t)(int64_t)distance;
    }
    return size;
}

/* "adrp x16, PAGE; ldr x17, [x16, OFFSET]" up to "br x17", perhaps after "bti c". */
static size_t read_arm64_stub(struct span code, uint64_t address, uint64_t *ret_slot) {
    const uint32_t bti = 0xd503245f, branch = 0xd61f0220;
    uint32_t words[6] = {0};
    memcpy(words, code.at, MIN(span_left(&code), sizeof words));
    size_t first = words[0] == bti, last = first + 2;
    uint32_t adrp = words[first], load = words[first + 1];
    while (last < G_N_ELEMENTS(words) && words[last] != branch)
        last++;
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211 || last == G_N_ELEMENTS(words))
        return sizeof *words;
    uint64_t sign = 1 << 20, pages = (((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3)) ^ sign) - sign;
    *ret_slot = ((((address + first * sizeof *words) >> 12) + pages) << 12) + (load >> 10 & 0xfff) * sizeof(uint64_t);
    return (last + 1) * sizeof *words;
}

/* Linkers lay out PLT stubs differently, but each stub has one jump through its function's GOT slot. */
static void add_plt_stubs(const struct elf_file *file, struct symtab_builder *builder) {
    struct u128_map slots = {0};
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    find_imports(file, &slots, names);
    for (const char *const *name = (const char *const[]){".plt", ".plt.sec", ".plt.got", NULL}; *name; name++) {
        GElf_Shdr header = {0};
        struct span stubs = elf_section_span(elf_file_section(file, *name, &header), STUBS_SIZE_MAX);
        for (size_t at = 0, size = 0; at < span_left(&stubs); at += size) {
            struct span code = {stubs.at + at, stubs.end};
            uint64_t slot = 0;
            size = file->header.e_machine == EM_AARCH64 ? read_arm64_stub(code, header.sh_addr + at, &slot)
                                                        : read_x86_stub(code, header.sh_addr + at, &header, &slot);
            uint32_t number = slot ? u128_map_get(&slots, slot, 0) : 0;
            g_autofree char *label = number ? g_strconcat(names->pdata[number - 1], "@plt", NULL) : NULL;
            if (label)
                symtab_builder_add(builder, (struct symbol){header.sh_addr + at, size, label, SYMBOL_FUNCTION}, 0, 0);
        }
    }
    u128_map_clear(&slots);
}

/* .gnu_debugdata is an xz file of an ELF file that has the symbols which .dynsym lacks. */
static struct elf_file *open_debugdata(const struct elf_file *file) {
    GElf_Shdr header;
    const Elf_Data *packed = elf_section_data(elf_file_section(file, ".gnu_debugdata", &header), EMBEDDED_SIZE_MAX);
    lzma_stream stream = LZMA_STREAM_INIT;
    if (!packed || lzma_stream_decoder(&stream, EMBEDDED_SIZE_MAX, 0) != LZMA_OK)
        return NULL;
    auto_fd int fd = memfd_create("debugdata", MFD_CLOEXEC);
    stream.next_in = packed->d_buf;
    stream.avail_in = packed->d_size;
    lzma_ret result = LZMA_OK;
    for (uint8_t buffer[1 << 16]; result == LZMA_OK && stream.total_out < EMBEDDED_SIZE_MAX;) {
        stream.next_out = buffer;
        stream.avail_out = sizeof buffer;
        result = lzma_code(&stream, LZMA_FINISH);
        if (fd_write_all(fd, buffer, sizeof buffer - stream.avail_out) < 0)
            result = LZMA_MEM_ERROR;
    }
    lzma_end(&stream);
    return result == LZMA_STREAM_END ? elf_file_adopt(g_steal_fd(&fd)) : NULL;
}

/* Returns whether the Go table lists all functions, which it does not in a program that uses cgo. */
static bool add_go_functions(const struct elf_file *file, struct symtab_builder *builder) {
    struct go_table table;
    if (!go_binary_read_table(file, TABLE_SIZE_MAX, &table))
        return false;
    bool has_c = false;
    for (uint32_t i = 0; i < table.function_count; i++) {
        struct go_function function;
        if (!go_table_function(&table, i, &function))
            continue;
        has_c |= g_str_has_prefix(function.name, "runtime/cgo.");
        symtab_builder_add(builder, (struct symbol){function.address, function.size, function.name, SYMBOL_FUNCTION}, 0,
                           0);
    }
    return !has_c;
}

bool elf_symbols_add(const struct elf_file *file, struct symtab_builder *builder) {
    if (file->header.e_machine == EM_X86_64 || file->header.e_machine == EM_AARCH64)
        add_plt_stubs(file, builder);
    if (add_tables(file, builder))
        return true;
    g_autoptr(elf_file) embedded = open_debugdata(file);
    return (embedded && add_tables(embedded, builder)) || add_go_functions(file, builder);
}
