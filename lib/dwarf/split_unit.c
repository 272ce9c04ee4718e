#include "dwarf/split_unit.h"

#include <dwarf.h>

#include "elf/debug_image.h"

enum unit_section {
    SECTION_INFO,
    SECTION_ABBREV,
    SECTION_STR_OFFSETS,
    SECTION_RNGLISTS,
    SECTION_STR,
    SECTION_ADDR, /* this and the following come from the binary */
    SECTION_RANGES,
    SECTION_COUNT
};

static const char *const names[SECTION_COUNT + 1] = {".debug_info",     ".debug_abbrev", ".debug_str_offsets",
                                                     ".debug_rnglists", ".debug_str",    ".debug_addr",
                                                     ".debug_ranges"};

enum {
    PROBES_MAX = 128, /* an index is at most two thirds full */
    COLUMNS_MAX = 16
};

/* A unit's row in a package's index (DWARF 5, section 7.3.5). Each span has a number for every column. */
struct index_row {
    uint32_t version;
    struct span kinds, offsets, sizes;
};

static struct span skip_bytes(struct span span, uint64_t size) {
    span_take(&span, size);
    return span;
}

static bool find_row(struct span index, uint64_t id, struct index_row *ret_row) {
    uint32_t version = span_u32(&index), columns = span_u32(&index);
    uint64_t units = span_u32(&index), slots = span_u32(&index), width = MIN(columns, COLUMNS_MAX) * sizeof(uint32_t);
    struct span ids = span_take(&index, slots * sizeof id), rows = span_take(&index, slots * sizeof(uint32_t));
    struct span kinds = span_take(&index, width), offsets = span_take(&index, units * width);
    struct span sizes = span_take(&index, units * width);
    for (uint64_t i = 0; i < PROBES_MAX && slots && columns <= COLUMNS_MAX && !index.failed; i++) {
        uint64_t slot = (id + i * (id >> 32 | 1)) & (slots - 1);
        struct span at_id = skip_bytes(ids, slot * sizeof id), at_row = skip_bytes(rows, slot * sizeof(uint32_t));
        uint64_t row = span_u32(&at_row);
        if (row == 0 || row > units)
            break;
        if (span_u64(&at_id) == id) {
            *ret_row = (struct index_row){version, kinds, skip_bytes(offsets, (row - 1) * width),
                                          skip_bytes(sizes, (row - 1) * width)};
            return true;
        }
    }
    return false;
}

bool package_index_has(struct span index, uint64_t id) {
    return find_row(index, id, &(struct index_row){0});
}

/* A package concatenates the sections of many units. A unit's offsets are relative to its own contribution. */
static void narrow_to_row(struct index_row row, struct span contents[SECTION_COUNT]) {
    static const uint32_t kinds[] = {
        [SECTION_INFO] = 1, [SECTION_ABBREV] = 3, [SECTION_STR_OFFSETS] = 6, [SECTION_RNGLISTS] = 8};
    while (span_left(&row.kinds)) {
        uint32_t kind = span_u32(&row.kinds), offset = span_u32(&row.offsets), size = span_u32(&row.sizes);
        for (enum unit_section i = 0; i < G_N_ELEMENTS(kinds); i++) {
            struct span rest = skip_bytes(contents[i], offset);
            if (kind == kinds[i] && (i != SECTION_RNGLISTS || row.version >= 5))
                contents[i] = span_take(&rest, size);
        }
    }
}

static uint64_t id_of(Dwarf_CU *unit, uint8_t wanted_type) {
    uint8_t type = 0;
    uint64_t id = 0;
    return dwarf_cu_info(unit, NULL, &type, NULL, NULL, &id, NULL, NULL) == 0 && type == wanted_type ? id : 0;
}

uint64_t skeleton_id(Dwarf_Die *unit) {
    return id_of(unit->cu, DW_UT_skeleton);
}

static struct split_unit *open_contents(const struct debug_sections *file, const struct span contents[SECTION_COUNT],
                                        uint64_t id) {
    g_autoptr(split_unit) unit = g_new0(struct split_unit, 1);
    struct bytes image = {0};
    debug_image_write_empty(file->elf, names, &image);
    debug_sections_open(&unit->sections, &image);
    for (enum unit_section i = 0; i < SECTION_COUNT; i++) {
        /* Older releases of libdw read the translated data, and newer ones the raw. */
        Elf_Scn *section = debug_sections_find(&unit->sections, names[i], NULL);
        Elf_Data *raw = elf_rawdata(section, NULL), *data = elf_getdata(section, NULL);
        if (!raw || !data)
            return NULL;
        raw->d_buf = data->d_buf = (void *)contents[i].at;
        raw->d_size = data->d_size = span_left(&contents[i]);
    }
    Dwarf *dwarf = debug_sections_dwarf(&unit->sections);
    for (Dwarf_CU *at = NULL; dwarf && dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit->die, NULL) == 0;)
        if (unit->die.addr && id_of(at, DW_UT_split_compile) == id)
            return g_steal_pointer(&unit);
    return NULL;
}

static uint64_t base_in(Dwarf_Die *skeleton, unsigned name, unsigned gnu_name) {
    Dwarf_Attribute attribute;
    Dwarf_Word base = 0;
    dwarf_formudata(dwarf_attr(skeleton, name, &attribute) ?: dwarf_attr(skeleton, gnu_name, &attribute), &base);
    return base;
}

struct split_unit *split_unit_open(const struct debug_sections *file, const struct debug_sections *binary,
                                   Dwarf_Die *skeleton) {
    struct span contents[SECTION_COUNT] = {
        [SECTION_ADDR] = skip_bytes(debug_sections_get(binary, names[SECTION_ADDR]),
                                    base_in(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base)),
        [SECTION_RANGES] = skip_bytes(debug_sections_get(binary, names[SECTION_RANGES]),
                                      base_in(skeleton, DW_AT_GNU_ranges_base, DW_AT_GNU_ranges_base)),
    };
    for (enum unit_section i = 0; i < SECTION_ADDR; i++) {
        g_autofree char *name = g_strconcat(names[i], ".dwo", NULL);
        contents[i] = debug_sections_get(file, name);
    }
    struct index_row row;
    if (find_row(debug_sections_get(file, ".debug_cu_index"), skeleton_id(skeleton), &row)) {
        narrow_to_row(row, contents);
        return open_contents(file, contents, skeleton_id(skeleton));
    }
    /* Each type unit may have a section of its own, under the same name. */
    struct split_unit *unit = NULL;
    for (Elf_Scn *info = NULL; !unit && !debug_sections_find(file, ".debug_cu_index", NULL) &&
                               (info = debug_sections_find(file, ".debug_info.dwo", info));) {
        contents[SECTION_INFO] = debug_section_contents(info);
        unit = open_contents(file, contents, skeleton_id(skeleton));
    }
    return unit;
}

void split_unit_free(struct split_unit *unit) {
    if (unit)
        debug_sections_clear(&unit->sections);
    g_free(unit);
}
