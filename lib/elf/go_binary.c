#include "elf/go_binary.h"

#include "base/units.h"

#define TABLE_SIZE_MAX (128 * MIB)
#define DATA_SIZE_MAX (64 * MIB)
#define TREE_SIZE_MAX MIB

/* Word indexes in the runtime's moduledata. The index of `gofunc` differs between releases, so each one is tried. */
enum {
    MODULE_NAMES = 1,
    MODULE_TEXT = 22,
    MODULE_FUNC_DATA_FIRST = 38,
    MODULE_WORDS = 48
};

bool go_binary_detect(const struct elf_file *file) {
    GElf_Shdr header;
    return elf_file_section(file, ".gopclntab", &header) || elf_file_section(file, ".go.buildinfo", &header);
}

/* A C linker merges the table of a position-independent program into a larger section. */
static bool find_table(const struct elf_file *file, uint64_t size_max, struct go_table *ret_table,
                       uint64_t *ret_address) {
    static const char *const names[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        GElf_Shdr header = {0};
        struct span all = elf_section_span(elf_file_section(file, names[i], &header), size_max);
        for (struct span rest = all; span_left(&rest); span_take(&rest, sizeof(uint32_t))) {
            if ((*rest.at & 0xfe) != 0xf0 || !go_table_parse(rest, ret_table))
                continue;
            *ret_address = header.sh_addr + (uint64_t)(rest.at - all.at);
            return true;
        }
    }
    return false;
}

/* Finds moduledata, which starts with the addresses of the table and of its names. If it is not found, `words` is
 * untouched. */
static void find_moduledata(const struct elf_file *file, const struct go_table *table, uint64_t address,
                            uint64_t words[MODULE_WORDS]) {
    GElf_Shdr header;
    struct span data = elf_section_span(
        elf_file_section(file, ".go.module", &header) ?: elf_file_section(file, ".noptrdata", &header), DATA_SIZE_MAX);
    const uint64_t start[] = {address, [MODULE_NAMES] = address + (uint64_t)(table->names.at - table->all.at)};
    uint8_t pattern[sizeof start];
    size_t size = table->word_size;
    for (size_t i = 0; i < G_N_ELEMENTS(start); i++)
        memcpy(pattern + i * size, &start[i], size);
    const uint8_t *found =
        data.at && table->names.at ? memmem(data.at, span_left(&data), pattern, G_N_ELEMENTS(start) * size) : NULL;
    for (size_t i = 0; found && i < MIN((size_t)(data.end - found) / size, MODULE_WORDS); i++)
        memcpy(&words[i], found + i * size, size);
}

static bool read_table(const struct elf_file *file, uint64_t size_max, bool wants_moduledata,
                       struct go_table *ret_table, uint64_t moduledata[MODULE_WORDS]) {
    uint64_t address = 0;
    if (!go_binary_detect(file) || !find_table(file, size_max, ret_table, &address))
        return false;
    if (wants_moduledata || !ret_table->text)
        find_moduledata(file, ret_table, address, moduledata);
    ret_table->text = ret_table->text ?: moduledata[MODULE_TEXT];
    return ret_table->text;
}

bool go_binary_read_table(const struct elf_file *file, uint64_t size_max, struct go_table *ret_table) {
    return read_table(file, size_max, false, ret_table, (uint64_t[MODULE_WORDS]){0});
}

/* The bytes from an address to the end of its section. libelf keeps each section that is read in memory, so only a few
 * are searched. */
static struct span contents_at(const struct elf_file *file, uint64_t address) {
    static const char *const names[] = {".gopclntab", ".rodata", ".data.rel.ro"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        GElf_Shdr header = {0};
        Elf_Scn *section = elf_file_section(file, names[i], &header);
        if (address - header.sh_addr >= header.sh_size)
            continue;
        struct span rest = elf_section_span(section, TABLE_SIZE_MAX);
        span_take(&rest, address - header.sh_addr);
        return rest;
    }
    return (struct span){0};
}

bool go_binary_read_whole_table(const struct elf_file *file, struct go_table *ret_table) {
    uint64_t moduledata[MODULE_WORDS] = {0};
    if (!read_table(file, TABLE_SIZE_MAX, true, ret_table, moduledata))
        return false;
    uint64_t size = go_table_last_tree(ret_table) + TREE_SIZE_MAX;
    for (unsigned i = MODULE_FUNC_DATA_FIRST; i < MODULE_WORDS; i++) {
        struct span rest = contents_at(file, moduledata[i]);
        ret_table->func_data = span_take(&rest, MIN(span_left(&rest), size));
        if (go_table_has_valid_trees(ret_table))
            return true;
    }
    ret_table->func_data = (struct span){0};
    return true;
}
