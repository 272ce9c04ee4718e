#include "dwarf/split_files.h"

#include <errno.h>

#include "base/fd.h"
#include "base/units.h"
#include "dwarf/split_unit.h"
#include "dwarf/unit_root.h"
#include "elf/debug_image.h"

/* The skeletons, a package's index and each .dwo file are read into memory. */
#define IN_MEMORY_MAX (64 * MIB)
#define TOTAL_READ_MAX (4 * GIB)

/* The bytes charged for each file lookup, which limits the number of units. */
#define LOOKUP_COST (16 * KIB)

struct split_writer {
    const struct elf_file *debug;
    int root_fd;
    const char *folder; /* of the binary */
    uint64_t cost;      /* in bytes */
    bool has_written;
    copy_sink *sink;
    void *context;
};

static void read_sections(const struct elf_file *file, const char *const *kinds, struct debug_sections *sections) {
    auto_bytes struct bytes image = {0};
    if (debug_image_write_kinds(file, kinds, IN_MEMORY_MAX, copy_to_bytes, &image) == 0)
        debug_sections_open(sections, &image);
}

/* The path comes from the untrusted binary, so a file in another user's private folder is rejected. */
static struct elf_file *open_split_file(const struct split_writer *writer, const char *path) {
    g_autoptr(elf_file) file = debug_file_open_linked(writer->debug, writer->root_fd, path);
    return file && (file->owner == writer->debug->owner || file_is_public(file->fd)) ? g_steal_pointer(&file) : NULL;
}

static bool has_unit(struct split_writer *writer, const struct bytes *image, uint64_t id) {
    auto_debug_sections struct debug_sections sections = {0};
    debug_sections_open_copy(&sections, span_of(image->data, image->size));
    struct unit_reader reader = {.abbrev = debug_sections_get(&sections, ".debug_abbrev.dwo")};
    struct unit_root root = {0};
    writer->cost += sections.image.size + span_left(&reader.abbrev);
    for (Elf_Scn *info = NULL; root.id != id && (info = debug_sections_find(&sections, ".debug_info.dwo", info));) {
        reader.info = debug_section_contents(info);
        writer->cost += span_left(&reader.info);
        while (root.id != id && unit_reader_next(&reader, &root)) {
        }
    }
    writer->cost += reader.abbrev_read;
    return root.id == id;
}

/* Returns 1 if the file has the unit and was written. */
static int write_if_match(struct split_writer *writer, uint64_t id, const char *path) {
    g_autoptr(elf_file) file = open_split_file(writer, path);
    auto_bytes struct bytes image = {0};
    int r = file ? debug_image_write_split(file, IN_MEMORY_MAX, copy_to_bytes, &image) : -ENOENT;
    writer->cost += LOOKUP_COST + image.size;
    if (r < 0 || !has_unit(writer, &image, id))
        return 0;
    writer->has_written = true;
    r = writer->sink(writer->context, &(struct split_file_header){id, image.size}, sizeof(struct split_file_header));
    return r ?: writer->sink(writer->context, image.data, image.size) ?: 1;
}

/* The file is where the compiler wrote it, or has moved with the binary. */
static int write_dwo(struct split_writer *writer, const struct unit_root *skeleton) {
    const char *name = skeleton->dwo_name;
    g_autofree char *base = g_path_get_basename(name);
    const char *const candidates[][2] = {
        {*name == '/' ? "/" : skeleton->comp_dir ?: "", name}, {writer->folder, name}, {writer->folder, base}};
    int r = writer->sink(writer->context, "", 0);
    for (size_t i = 0; i < G_N_ELEMENTS(candidates) && r == 0; i++) {
        g_autofree char *path = g_build_filename(candidates[i][0], candidates[i][1], NULL);
        r = write_if_match(writer, skeleton->id, path);
    }
    return MIN(r, 0);
}

/* A quick check, which avoids reading all the debug info of a binary without split DWARF. */
static bool has_skeletons(const struct elf_file *debug) {
    GElf_Shdr header;
    auto_debug_sections struct debug_sections sections = {0};
    if (elf_file_section(debug, ".debug_addr", &header))
        read_sections(debug, (const char *const[]){"abbrev", NULL}, &sections);
    return abbreviations_have_dwo_name(debug_sections_get(&sections, ".debug_abbrev"));
}

int split_dwarf_write(const struct elf_file *debug, int root_fd, const char *path, copy_sink *sink, void *context) {
    if (!has_skeletons(debug))
        return -ENODATA;
    g_autofree char *folder = g_path_get_dirname(path), *package_path = g_strconcat(path, ".dwp", NULL);
    struct split_writer writer = {debug, root_fd, folder, .sink = sink, .context = context};
    g_autoptr(elf_file) package = open_split_file(&writer, package_path);
    auto_debug_sections struct debug_sections packaged = {0}, own = {0};
    if (package)
        read_sections(package, (const char *const[]){"cu_index", NULL}, &packaged);
    read_sections(debug, (const char *const[]){"info", "abbrev", "str", "str_offsets", "line_str", NULL}, &own);
    struct span index = debug_sections_get(&packaged, ".debug_cu_index");
    struct unit_reader reader = {debug_sections_get(&own, ".debug_info"), debug_sections_get(&own, ".debug_abbrev"),
                                 debug_sections_get(&own, ".debug_str"), debug_sections_get(&own, ".debug_line_str"),
                                 debug_sections_get(&own, ".debug_str_offsets")};
    bool uses_package = false;
    int r = 0;
    for (struct unit_root unit; r == 0 && writer.cost < TOTAL_READ_MAX && unit_reader_next(&reader, &unit);) {
        if (unit.id && package_index_has(index, unit.id))
            uses_package = true;
        else if (unit.id && unit.dwo_name)
            r = write_dwo(&writer, &unit);
    }
    if (r < 0 || !uses_package)
        return r ?: writer.has_written ? 0 : -ENODATA;
    return sink(context, &(struct split_file_header){0}, sizeof(struct split_file_header))
               ?: debug_image_write_split(package, TOTAL_READ_MAX, sink, context);
}
