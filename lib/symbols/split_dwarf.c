#include "symbols/split_dwarf.h"

#include <dwarf.h>
#include <errno.h>

#include "base/units.h"
#include "symbols/debug_image.h"
#include "symbols/split_unit.h"

/* The skeletons, a package's index and each .dwo file are read into memory. */
#define IN_MEMORY_MAX (64 * MIB)
#define READ_IN_ALL_MAX (4 * GIB)
enum {
    UNITS_MAX = 100000
};

/* Precedes each image in a series. That of a package is all zeros, and its image is the rest of the series. */
struct entry_header {
    uint64_t id, size;
};

struct gathering {
    const struct elf_file *debug;
    int root_fd;
    const char *folder; /* of the binary */
    struct debug_sections skeletons;
    uint64_t read_size;
    bool has_written;
    copy_sink *sink;
    void *context;
};

static void read_sections(const struct elf_file *file, const char *const *kinds, struct debug_sections *sections) {
    auto_bytes struct bytes image = {0};
    if (file && debug_image_write_kinds(file, kinds, IN_MEMORY_MAX, copy_to_bytes, &image) == 0)
        debug_sections_open(sections, &image);
}

/* Returns 1 if the file has the skeleton's unit and was written. */
static int write_if_match(struct gathering *gathering, Dwarf_Die *skeleton, const char *path) {
    g_autoptr(elf_file) file = debug_file_open_linked(gathering->debug, gathering->root_fd, path);
    auto_bytes struct bytes image = {0}, copy = {0};
    if (!file || debug_image_write_split(file, IN_MEMORY_MAX, copy_to_bytes, &image) < 0)
        return 0;
    auto_debug_sections struct debug_sections sections = {0};
    bytes_put(&copy, image.data, image.size);
    debug_sections_open(&sections, &copy);
    gathering->read_size += sections.image.size;
    g_autoptr(split_unit) unit = split_unit_open(&sections, &gathering->skeletons, skeleton);
    if (!unit)
        return 0;
    gathering->has_written = true;
    struct entry_header header = {skeleton_id(skeleton), image.size};
    return gathering->sink(gathering->context, &header, sizeof header)
               ?: gathering->sink(gathering->context, image.data, image.size) ?: 1;
}

/* The file is where the compiler wrote it, or has moved with the binary. */
static int write_dwo(struct gathering *gathering, Dwarf_Die *skeleton) {
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr(skeleton, DW_AT_dwo_name, &attribute)
                                            ?: dwarf_attr(skeleton, DW_AT_GNU_dwo_name, &attribute));
    if (!name)
        return 0;
    const char *compiled_in = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute)) ?: "";
    g_autofree char *base = g_path_get_basename(name);
    const char *const places[][2] = {
        {*name == '/' ? "/" : compiled_in, name}, {gathering->folder, name}, {gathering->folder, base}};
    int r = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(places) && r == 0; i++) {
        g_autofree char *path = g_build_filename(places[i][0], places[i][1], NULL);
        r = write_if_match(gathering, skeleton, path);
    }
    return MIN(r, 0);
}

int split_dwarf_write(const struct elf_file *debug, int root_fd, const char *path, copy_sink *sink, void *context) {
    GElf_Shdr header;
    if (!elf_file_section(debug, ".debug_addr", &header))
        return -ENODATA;
    g_autofree char *folder = g_path_get_dirname(path), *package_path = g_strconcat(path, ".dwp", NULL);
    g_autoptr(elf_file) package = debug_file_open_linked(debug, root_fd, package_path);
    struct gathering gathering = {debug, root_fd, folder, .sink = sink, .context = context};
    auto_debug_sections struct debug_sections index = {0};
    read_sections(package, (const char *const[]){"cu_index", NULL}, &index);
    read_sections(debug, (const char *const[]){"info", "abbrev", "str", "str_offsets", "line_str", NULL},
                  &gathering.skeletons);
    Dwarf *dwarf = debug_sections_dwarf(&gathering.skeletons);
    Dwarf_CU *at = NULL;
    Dwarf_Die unit;
    bool uses_package = false;
    int r = 0;
    for (unsigned i = 0; dwarf && r == 0 && i < UNITS_MAX && gathering.read_size < READ_IN_ALL_MAX &&
                         dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;
         i++) {
        if (!unit.addr || !skeleton_id(&unit))
            continue;
        if (package_index_has(debug_sections_get(&index, ".debug_cu_index"), skeleton_id(&unit)))
            uses_package = true;
        else
            r = write_dwo(&gathering, &unit);
    }
    debug_sections_clear(&gathering.skeletons);
    if (r < 0 || !uses_package)
        return r ?: gathering.has_written ? 0 : -ENODATA;
    return sink(context, &(struct entry_header){0}, sizeof(struct entry_header))
               ?: debug_image_write_split(package, READ_IN_ALL_MAX, sink, context);
}

/* A unit that the series has a .dwo file of, or that has been asked for. */
struct entry {
    uint64_t id;
    struct span image;
    struct debug_sections file;
    Dwarf_Die skeleton; /* all zeros until it is asked for */
    struct split_unit *unit;
};

struct split_dwarf {
    struct bytes series;
    const struct debug_sections *binary;
    struct debug_sections package;
    GHashTable *by_id, *by_unit; /* entries */
};

static void entry_free(void *pointer) {
    struct entry *entry = pointer;
    split_unit_free(entry->unit);
    debug_sections_clear(&entry->file);
    g_free(entry);
}

static struct entry *entry_of(struct split_dwarf *split, uint64_t id) {
    struct entry *entry = g_hash_table_lookup(split->by_id, &id);
    if (!entry) {
        entry = g_memdup2(&(struct entry){id}, sizeof *entry);
        g_hash_table_insert(split->by_id, &entry->id, entry);
    }
    return entry;
}

static void open_copy(struct debug_sections *sections, struct span image) {
    struct bytes copy = {0};
    bytes_put(&copy, image.at, span_left(&image));
    debug_sections_open(sections, &copy);
}

struct split_dwarf *split_dwarf_new(struct bytes *series, const struct debug_sections *binary) {
    struct split_dwarf *split = g_new(struct split_dwarf, 1);
    *split = (struct split_dwarf){*series, binary,
                                  .by_id = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, entry_free),
                                  .by_unit = g_hash_table_new(NULL, NULL)};
    *series = (struct bytes){0};
    struct span rest = span_of(split->series.data, split->series.size);
    for (struct entry_header header; span_read(&rest, &header, sizeof header), header.id;)
        entry_of(split, header.id)->image = span_take(&rest, header.size);
    open_copy(&split->package, rest);
    if (g_hash_table_size(split->by_id) == 0)
        bytes_clear(&split->series);
    return split;
}

void split_dwarf_free(struct split_dwarf *split) {
    if (!split)
        return;
    g_hash_table_unref(split->by_unit);
    g_hash_table_unref(split->by_id);
    debug_sections_clear(&split->package);
    bytes_clear(&split->series);
    g_free(split);
}

Dwarf_Die *split_dwarf_unit(struct split_dwarf *split, Dwarf_Die *skeleton) {
    struct entry *entry = entry_of(split, skeleton_id(skeleton));
    if (!entry->skeleton.addr) {
        entry->skeleton = *skeleton;
        open_copy(&entry->file, entry->image);
        entry->unit = split_unit_open(entry->file.elf ? &entry->file : &split->package, split->binary, skeleton);
        if (entry->unit)
            g_hash_table_insert(split->by_unit, entry->unit->die.cu, entry);
    }
    /* Two units that were compiled alike may have one id, but have addresses of their own. */
    return entry->unit && entry->skeleton.addr == skeleton->addr ? &entry->unit->die : NULL;
}

Dwarf_Die *split_dwarf_skeleton(const struct split_dwarf *split, const Dwarf_Die *die) {
    struct entry *entry = split ? g_hash_table_lookup(split->by_unit, die->cu) : NULL;
    return entry ? &entry->skeleton : NULL;
}
