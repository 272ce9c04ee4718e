#include "dwarf/split_files.h"

#include <errno.h>

#include "base/fd.h"
#include "base/units.h"
#include "dwarf/split_unit.h"
#include "dwarf/unit_root.h"
#include "elf/debug_image.h"

/* The skeletons, a package's index and each .dwo file are read into memory. */
#define IN_MEMORY_MAX (64 * MIB)
#define READ_IN_ALL_MAX (4 * GIB)

/* What looking for a file counts as, which limits the number of units. */
#define LOOKUP_COST (16 * KIB)

struct gathering {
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

/* The binary chooses the path, so a file in another user's private folder is not taken. */
static struct elf_file *open_split_file(const struct gathering *gathering, const char *path) {
    g_autoptr(elf_file) file = debug_file_open_linked(gathering->debug, gathering->root_fd, path);
    return file && (file->owner == gathering->debug->owner || file_is_public(file->fd)) ? g_steal_pointer(&file) : NULL;
}

static bool has_unit(struct gathering *gathering, const struct bytes *image, uint64_t id) {
    struct bytes copy = {0};
    auto_debug_sections struct debug_sections sections = {0};
    bytes_put(&copy, image->data, image->size);
    debug_sections_open(&sections, &copy);
    struct unit_reader reader = {.abbrev = debug_sections_get(&sections, ".debug_abbrev.dwo")};
    struct unit_root root = {0};
    gathering->cost += sections.image.size + span_left(&reader.abbrev);
    for (Elf_Scn *info = NULL; root.id != id && (info = debug_sections_find(&sections, ".debug_info.dwo", info));) {
        reader.info = debug_section_contents(info);
        gathering->cost += span_left(&reader.info);
        while (root.id != id && unit_reader_next(&reader, &root)) {
        }
    }
    gathering->cost += reader.abbrev_read;
    return root.id == id;
}

/* Returns 1 if the file has the unit and was written. */
static int write_if_match(struct gathering *gathering, uint64_t id, const char *path) {
    g_autoptr(elf_file) file = open_split_file(gathering, path);
    auto_bytes struct bytes image = {0};
    int r = file ? debug_image_write_split(file, IN_MEMORY_MAX, copy_to_bytes, &image) : -ENOENT;
    gathering->cost += LOOKUP_COST + image.size;
    if (r < 0 || !has_unit(gathering, &image, id))
        return 0;
    gathering->has_written = true;
    r = gathering->sink(gathering->context, &(struct split_file_header){id, image.size},
                        sizeof(struct split_file_header));
    return r ?: gathering->sink(gathering->context, image.data, image.size) ?: 1;
}

/* The file is where the compiler wrote it, or has moved with the binary. */
static int write_dwo(struct gathering *gathering, const struct unit_root *skeleton) {
    const char *name = skeleton->dwo_name;
    g_autofree char *base = g_path_get_basename(name);
    const char *const places[][2] = {
        {*name == '/' ? "/" : skeleton->comp_dir ?: "", name}, {gathering->folder, name}, {gathering->folder, base}};
    int r = gathering->sink(gathering->context, "", 0);
    for (size_t i = 0; i < G_N_ELEMENTS(places) && r == 0; i++) {
        g_autofree char *path = g_build_filename(places[i][0], places[i][1], NULL);
        r = write_if_match(gathering, skeleton->id, path);
    }
    return MIN(r, 0);
}

/* Spares reading all the debug information of an ordinary binary. */
static bool has_skeletons(const struct elf_file *debug) {
    GElf_Shdr header;
    auto_debug_sections struct debug_sections sections = {0};
    if (elf_file_section(debug, ".debug_addr", &header))
        read_sections(debug, (const char *const[]){"abbrev", NULL}, &sections);
    return abbreviations_name_dwo(debug_sections_get(&sections, ".debug_abbrev"));
}

int split_dwarf_write(const struct elf_file *debug, int root_fd, const char *path, copy_sink *sink, void *context) {
    if (!has_skeletons(debug))
        return -ENODATA;
    g_autofree char *folder = g_path_get_dirname(path), *package_path = g_strconcat(path, ".dwp", NULL);
    struct gathering gathering = {debug, root_fd, folder, .sink = sink, .context = context};
    g_autoptr(elf_file) package = open_split_file(&gathering, package_path);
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
    for (struct unit_root unit; r == 0 && gathering.cost < READ_IN_ALL_MAX && unit_reader_next(&reader, &unit);) {
        if (unit.id && package_index_has(index, unit.id))
            uses_package = true;
        else if (unit.id && unit.dwo_name)
            r = write_dwo(&gathering, &unit);
    }
    if (r < 0 || !uses_package)
        return r ?: gathering.has_written ? 0 : -ENODATA;
    return sink(context, &(struct split_file_header){0}, sizeof(struct split_file_header))
               ?: debug_image_write_split(package, READ_IN_ALL_MAX, sink, context);
}
