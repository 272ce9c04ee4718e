#include "elf/debug_image.h"

#include <endian.h>
#include <errno.h>

#include "base/fd.h"
#include "base/units.h"
#include "elf/go_binary.h"

#define DWARF_SIZE_MAX (4 * GIB)

/* A section of the image. Its contents are an optional compression header, then either `memory` or a range of the
 * file. */
struct image_section {
    const char *name;
    uint64_t address;
    bool is_compressed;
    Elf64_Chdr compression;
    struct span memory;
    uint64_t offset, size;
};

int copy_to_bytes(void *bytes, const void *data, size_t size) {
    bytes_put(bytes, data, size);
    return 0;
}

bool debug_image_has_source(const struct elf_file *file) {
    return debug_file_has_dwarf(file) || go_binary_detect(file);
}

static uint64_t padding_after(uint64_t size) {
    return -size % sizeof(uint64_t);
}

static uint64_t stored_size(const struct image_section *part) {
    return (part->is_compressed ? sizeof part->compression : 0) + span_left(&part->memory) + part->size;
}

static int write_section(const struct elf_file *file, const struct image_section *part, copy_sink *sink,
                         void *context) {
    static const uint8_t padding[sizeof(uint64_t)];
    int r = part->is_compressed ? sink(context, &part->compression, sizeof part->compression) : 0;
    for (struct span rest = part->memory; r == 0 && span_left(&rest);) {
        struct span chunk = span_take(&rest, MIN(span_left(&rest), 256 * KIB));
        r = sink(context, chunk.at, span_left(&chunk));
    }
    return r ?: copy_file_part(file->fd, part->offset, part->size, sink, context) ?: sink(context, padding, padding_after(stored_size(part)));
}

/* The image is its header, the section headers, the names and then the contents, so that it can be streamed. */
static int write_image(const struct elf_file *file, GArray *parts, copy_sink *sink, void *context) {
    g_autoptr(GString) names = g_string_new_len("", 1);
    g_array_prepend_vals(parts, &(struct image_section){""}, 1);
    struct image_section *all = (void *)parts->data;
    g_autofree Elf64_Shdr *sections = g_new0(Elf64_Shdr, parts->len + 1);
    for (unsigned i = 1; i < parts->len; i++) {
        sections[i + 1].sh_name = (Elf64_Word)names->len;
        g_string_append_len(names, all[i].name, (gssize)strlen(all[i].name) + 1);
    }
    all[0].memory = span_of(names->str, names->len);
    Elf64_Ehdr header = {.e_type = ET_DYN,
                         .e_machine = file->header.e_machine,
                         .e_version = EV_CURRENT,
                         .e_shoff = sizeof header,
                         .e_ehsize = sizeof header,
                         .e_shentsize = sizeof *sections,
                         .e_shnum = (Elf64_Half)(parts->len + 1),
                         .e_shstrndx = 1};
    memcpy(header.e_ident, file->header.e_ident, EI_NIDENT);
    header.e_ident[EI_CLASS] = ELFCLASS64;
    for (uint64_t i = 0, at = sizeof header + header.e_shnum * sizeof *sections; i < parts->len; i++) {
        sections[i + 1] = (Elf64_Shdr){sections[i + 1].sh_name,
                                       i ? SHT_PROGBITS : SHT_STRTAB,
                                       all[i].is_compressed ? SHF_COMPRESSED : 0,
                                       all[i].address,
                                       at,
                                       stored_size(&all[i]),
                                       .sh_addralign = 1};
        at += stored_size(&all[i]) + padding_after(stored_size(&all[i]));
    }
    int r = sink(context, &header, sizeof header) ?: sink(context, sections, header.e_shnum * sizeof *sections);
    for (unsigned i = 0; i < parts->len && r == 0; i++)
        r = write_section(file, &all[i], sink, context);
    return r;
}

/* The compression header has the ELF class of its file. */
static struct image_section describe_section(const struct elf_file *file, const char *name, const GElf_Shdr *header) {
    struct image_section part = {name, .offset = header->sh_offset, .size = header->sh_size};
    Elf32_Chdr header32 = {0};
    bool is_64bit = file->header.e_ident[EI_CLASS] == ELFCLASS64;
    size_t size = is_64bit ? sizeof part.compression : sizeof header32;
    if (!(header->sh_flags & SHF_COMPRESSED) || part.size < size ||
        fd_read_at(file->fd, is_64bit ? (void *)&part.compression : &header32, size, part.offset) < 0)
        return part;
    part.is_compressed = true;
    part.compression =
        is_64bit ? part.compression : (Elf64_Chdr){header32.ch_type, 0, header32.ch_size, header32.ch_addralign};
    part.offset += size;
    part.size -= size;
    return part;
}

/* A .zdebug section starts with "ZLIB" and its size. */
static uint64_t expanded_size(const struct elf_file *file, const struct image_section *part) {
    uint64_t size = 0;
    if (part->name[1] == 'z')
        fd_read_at(file->fd, &size, sizeof size, part->offset + strlen("ZLIB"));
    size = MAX(be64toh(size), part->compression.ch_size);
    return CLAMP(size, MIN(part->size, DWARF_SIZE_MAX + 1), DWARF_SIZE_MAX + 1);
}

int debug_image_write_kinds(const struct elf_file *file, const char *const *kinds, uint64_t size_max, copy_sink *sink,
                            void *context) {
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(struct image_section));
    uint64_t size = 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        const char *name = gelf_getshdr(section, &header) ? elf_file_section_name(file, &header) : "";
        if (!(g_str_has_prefix(name, ".debug_") || g_str_has_prefix(name, ".zdebug_")) ||
            !g_strv_contains(kinds, strchr(name, '_') + 1) || header.sh_type == SHT_NOBITS ||
            (name[1] == 'z' && header.sh_flags & SHF_COMPRESSED)) /* double compression would hide its size */
            continue;
        struct image_section part = describe_section(file, name, &header);
        g_array_append_val(parts, part);
        size += expanded_size(file, &part);
    }
    return size > size_max ? -EFBIG : parts->len ? write_image(file, parts, sink, context) : -ENODATA;
}

int debug_image_write(const struct elf_file *file, copy_sink *sink, void *context) {
    static const char *const kinds[] = {"info",   "abbrev",   "line",  "line_str", "str",      "str_offsets", "addr",
                                        "ranges", "rnglists", "types", "loc",      "loclists", NULL};
    struct go_table table;
    if (debug_file_has_dwarf(file) || !go_binary_read_whole_table(file, &table))
        return debug_image_write_kinds(file, kinds, DWARF_SIZE_MAX, sink, context);
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(struct image_section));
    g_array_append_vals(parts,
                        (struct image_section[]){{DEBUG_IMAGE_GO_TABLE, table.text, .memory = table.all},
                                                 {DEBUG_IMAGE_GO_FUNC_DATA, .memory = table.func_data}},
                        2);
    return write_image(file, parts, sink, context);
}

int debug_image_write_split(const struct elf_file *file, uint64_t size_max, copy_sink *sink, void *context) {
    static const char *const kinds[] = {"info.dwo",     "abbrev.dwo", "str.dwo", "str_offsets.dwo",
                                        "rnglists.dwo", "cu_index",   NULL};
    return debug_image_write_kinds(file, kinds, size_max, sink, context);
}

void debug_image_write_empty(Elf *like, const char *const *names, struct bytes *out) {
    struct elf_file file = {.fd = -1};
    gelf_getehdr(like, &file.header);
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(struct image_section));
    for (; *names; names++)
        g_array_append_vals(parts, &(struct image_section){*names}, 1);
    write_image(&file, parts, copy_to_bytes, out);
}
