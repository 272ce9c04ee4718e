#include "elf/debug_sections.h"

#include <zstd.h>

#include "elf/elf_file.h"

enum {
    COMPRESSED_BY_ZSTD = 2
};

/* libdw decompresses only zlib. In an image, the section headers directly follow the ELF header. */
static void expand_zstd(struct bytes *image) {
    Elf64_Ehdr header;
    struct span start = span_of(image->data, image->size);
    span_read(&start, &header, sizeof header);
    size_t count = MIN(header.e_shnum, span_left(&start) / sizeof(Elf64_Shdr));
    for (size_t i = 0; i < count; i++) {
        Elf64_Shdr section;
        Elf64_Chdr compression;
        size_t at = sizeof header + i * sizeof section;
        memcpy(&section, image->data + at, sizeof section);
        struct span all = span_of(image->data, image->size);
        span_take(&all, section.sh_offset);
        struct span packed = span_take(&all, section.sh_size);
        span_read(&packed, &compression, sizeof compression);
        g_autofree void *plain = section.sh_flags & SHF_COMPRESSED && compression.ch_type == COMPRESSED_BY_ZSTD
                                     ? g_try_malloc(compression.ch_size)
                                     : NULL;
        if (!plain || ZSTD_decompress(plain, compression.ch_size, packed.at, span_left(&packed)) != compression.ch_size)
            continue;
        section = (Elf64_Shdr){section.sh_name, SHT_PROGBITS, .sh_offset = image->size, .sh_size = compression.ch_size,
                               .sh_addralign = 1};
        memcpy(image->data + at, &section, sizeof section);
        bytes_put(image, plain, compression.ch_size);
    }
}

void debug_sections_open(struct debug_sections *sections, struct bytes *image) {
    expand_zstd(image);
    *sections = (struct debug_sections){*image};
    *image = (struct bytes){0};
    elf_version(EV_CURRENT);
    if (sections->image.size)
        sections->elf = elf_memory((char *)sections->image.data, sections->image.size);
}

void debug_sections_open_copy(struct debug_sections *sections, struct span image) {
    struct bytes copy = {0};
    bytes_put(&copy, image.at, span_left(&image));
    debug_sections_open(sections, &copy);
}

void debug_sections_clear(struct debug_sections *sections) {
    dwarf_end(sections->dwarf);
    elf_end(sections->elf);
    bytes_clear(&sections->image);
    *sections = (struct debug_sections){0};
}

Dwarf *debug_sections_dwarf(struct debug_sections *sections) {
    if (!sections->dwarf && sections->elf)
        sections->dwarf = dwarf_begin_elf(sections->elf, DWARF_C_READ, NULL);
    return sections->dwarf;
}

Elf_Scn *debug_sections_find(const struct debug_sections *sections, const char *name, Elf_Scn *previous) {
    GElf_Shdr header;
    for (Elf_Scn *section = previous; (section = elf_nextscn(sections->elf, section));)
        if (gelf_getshdr(section, &header) &&
            g_str_equal(elf_file_section_name(&(struct elf_file){.elf = sections->elf}, &header), name))
            return section;
    return NULL;
}

struct span debug_section_contents(Elf_Scn *section) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) && header.sh_flags & SHF_COMPRESSED)
        elf_compress(section, 0, 0);
    return elf_section_span(section, UINT64_MAX);
}

struct span debug_sections_get(const struct debug_sections *sections, const char *name) {
    return debug_section_contents(debug_sections_find(sections, name, NULL));
}
