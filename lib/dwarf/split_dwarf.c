#include "dwarf/split_dwarf.h"

#include "dwarf/split_files.h"
#include "dwarf/split_unit.h"

/* A unit that has a .dwo file in the series, or that has been looked up. */
struct dwo_entry {
    uint64_t id;
    struct span image;
    struct debug_sections file;
    Dwarf_Die skeleton; /* all zeros until the first lookup */
    struct split_unit *unit;
};

struct split_dwarf {
    struct bytes series;
    const struct debug_sections *binary;
    struct debug_sections package;
    GHashTable *by_id, *by_unit; /* struct dwo_entry */
};

static void dwo_entry_free(void *pointer) {
    struct dwo_entry *entry = pointer;
    split_unit_free(entry->unit);
    debug_sections_clear(&entry->file);
    g_free(entry);
}

static struct dwo_entry *entry_of(struct split_dwarf *split, uint64_t id) {
    struct dwo_entry *entry = g_hash_table_lookup(split->by_id, &id);
    if (!entry) {
        entry = g_memdup2(&(struct dwo_entry){id}, sizeof *entry);
        g_hash_table_insert(split->by_id, &entry->id, entry);
    }
    return entry;
}

struct split_dwarf *split_dwarf_new(struct bytes *series, const struct debug_sections *binary) {
    struct split_dwarf *split = g_new(struct split_dwarf, 1);
    *split = (struct split_dwarf){*series, binary,
                                  .by_id = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, dwo_entry_free),
                                  .by_unit = g_hash_table_new(NULL, NULL)};
    *series = (struct bytes){0};
    struct span rest = span_of(split->series.data, split->series.size);
    for (struct split_file_header header; span_read(&rest, &header, sizeof header), header.id;)
        entry_of(split, header.id)->image = span_take(&rest, header.size);
    debug_sections_open_copy(&split->package, rest);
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
    struct dwo_entry *entry = entry_of(split, skeleton_id(skeleton));
    if (!entry->skeleton.addr) {
        entry->skeleton = *skeleton;
        debug_sections_open_copy(&entry->file, entry->image);
        entry->unit = split_unit_open(entry->file.elf ? &entry->file : &split->package, split->binary, skeleton);
        if (entry->unit)
            g_hash_table_insert(split->by_unit, entry->unit->die.cu, entry);
    }
    /* Two units that were compiled alike may have one id, but have addresses of their own. */
    return entry->unit && entry->skeleton.addr == skeleton->addr ? &entry->unit->die : NULL;
}

Dwarf_Die *split_dwarf_skeleton(const struct split_dwarf *split, const Dwarf_Die *die) {
    struct dwo_entry *entry = split ? g_hash_table_lookup(split->by_unit, die->cu) : NULL;
    return entry ? &entry->skeleton : NULL;
}
