#include "dwarf/unit_root.h"

#include <dwarf.h>
#include <limits.h>

#include "base/units.h"

#define ABBREV_READ_MAX (64 * MIB)

struct unit_parser {
    struct span rest;
    uint64_t version, offset_size, address_size;
};

struct specification {
    uint64_t name, form;
};

struct attribute_value {
    uint64_t form, number;
    struct span text; /* of an inline string */
};

static struct span skip_bytes(struct span span, uint64_t offset) {
    span_take(&span, offset);
    return span;
}

static uint64_t take_sized(struct span *span, uint64_t size) {
    uint64_t number = 0;
    span_read(span, &number, MIN(size, sizeof number));
    return number;
}

static bool next_specification(struct span *abbrev, struct specification *ret_specification) {
    ret_specification->name = span_number(abbrev);
    ret_specification->form = span_number(abbrev);
    if (ret_specification->form == DW_FORM_implicit_const)
        span_number(abbrev);
    return ret_specification->name != 0;
}

/* Returns the abbreviation's code, and leaves `abbrev` at its attribute specifications. */
static uint64_t begin_abbreviation(struct span *abbrev) {
    uint64_t code = span_number(abbrev);
    if (code) {
        span_number(abbrev);
        span_take(abbrev, 1);
    }
    return code;
}

static bool is_dwo_name(uint64_t name) {
    return name == DW_AT_dwo_name || name == DW_AT_GNU_dwo_name;
}

bool abbreviations_have_dwo_name(struct span abbrev) {
    struct specification specification;
    while (span_left(&abbrev) && !abbrev.failed)
        for (bool has_code = begin_abbreviation(&abbrev); has_code && next_specification(&abbrev, &specification);)
            if (is_dwo_name(specification.name))
                return true;
    return false;
}

/* A form that no compiler uses in a unit's root DIE marks the unit as failed. */
static struct attribute_value take_value(struct unit_parser *unit, uint64_t form) {
    static const uint8_t sizes[] = {
        [DW_FORM_data1] = 1,  [DW_FORM_data2] = 2,  [DW_FORM_data4] = 4, [DW_FORM_data8] = 8, [DW_FORM_flag] = 1,
        [DW_FORM_strx1] = 1,  [DW_FORM_strx2] = 2,  [DW_FORM_strx3] = 3, [DW_FORM_strx4] = 4, [DW_FORM_addrx1] = 1,
        [DW_FORM_addrx2] = 2, [DW_FORM_addrx3] = 3, [DW_FORM_addrx4] = 4};
    struct attribute_value value = {form, .text = unit->rest};
    if (form < sizeof sizes && sizes[form])
        value.number = take_sized(&unit->rest, sizes[form]);
    else if (form == DW_FORM_sec_offset || form == DW_FORM_strp || form == DW_FORM_line_strp || form == DW_FORM_addr)
        value.number = take_sized(&unit->rest, form == DW_FORM_addr ? unit->address_size : unit->offset_size);
    else if (form == DW_FORM_udata || form == DW_FORM_sdata || form == DW_FORM_strx || form == DW_FORM_addrx ||
             form == DW_FORM_rnglistx || form == DW_FORM_GNU_str_index || form == DW_FORM_GNU_addr_index)
        value.number = span_number(&unit->rest);
    else if (form == DW_FORM_string && span_left(&unit->rest))
        span_take(&unit->rest, strnlen((const char *)unit->rest.at, span_left(&unit->rest)) + 1);
    else if (form != DW_FORM_flag_present && form != DW_FORM_implicit_const)
        unit->rest.failed = true;
    return value;
}

static const char *path_in(const struct unit_reader *reader, const struct unit_parser *unit,
                           struct attribute_value value, uint64_t offsets_base) {
    struct span text = {0}, offsets = skip_bytes(reader->str_offsets, offsets_base + value.number * unit->offset_size);
    if (value.form == DW_FORM_string)
        text = value.text;
    else if (value.form == DW_FORM_strp || value.form == DW_FORM_line_strp)
        text = skip_bytes(value.form == DW_FORM_strp ? reader->str : reader->line_str, value.number);
    else if (value.form == DW_FORM_strx || (value.form >= DW_FORM_strx1 && value.form <= DW_FORM_strx4))
        text = skip_bytes(reader->str, take_sized(&offsets, unit->offset_size));
    return span_left(&text) && memchr(text.at, 0, MIN(span_left(&text), PATH_MAX)) ? (const char *)text.at : NULL;
}

static void read_attributes(struct unit_reader *reader, struct unit_parser *unit, struct span abbrev,
                            struct unit_root *root) {
    size_t size = span_left(&abbrev);
    struct specification specification;
    uint64_t wanted = span_number(&unit->rest), code = 0, offsets_base = 0;
    while ((code = begin_abbreviation(&abbrev)) && code != wanted)
        while (next_specification(&abbrev, &specification)) {
        }
    struct attribute_value name = {0}, folder = {0};
    while (code && !unit->rest.failed && next_specification(&abbrev, &specification)) {
        struct attribute_value value = take_value(unit, specification.form);
        root->id = specification.name == DW_AT_GNU_dwo_id ? value.number : root->id;
        offsets_base = specification.name == DW_AT_str_offsets_base ? value.number : offsets_base;
        name = is_dwo_name(specification.name) ? value : name;
        folder = specification.name == DW_AT_comp_dir ? value : folder;
    }
    reader->abbrev_read += size - span_left(&abbrev);
    root->dwo_name = path_in(reader, unit, name, offsets_base);
    root->comp_dir = path_in(reader, unit, folder, offsets_base);
}

bool unit_reader_next(struct unit_reader *reader, struct unit_root *ret_root) {
    uint64_t size = span_u32(&reader->info);
    struct unit_parser unit = {.offset_size = size == UINT32_MAX ? sizeof(uint64_t) : sizeof(uint32_t)};
    unit.rest = span_take(&reader->info, size == UINT32_MAX ? span_u64(&reader->info) : size);
    unit.version = take_sized(&unit.rest, sizeof(uint16_t));
    if (unit.rest.failed || reader->abbrev_read > ABBREV_READ_MAX)
        return false;
    uint64_t type = unit.version >= 5 ? take_sized(&unit.rest, 1) : 0;
    unit.address_size = unit.version >= 5 ? take_sized(&unit.rest, 1) : 0;
    struct span abbrev = skip_bytes(reader->abbrev, take_sized(&unit.rest, unit.offset_size));
    unit.address_size = unit.version >= 5 ? unit.address_size : take_sized(&unit.rest, 1);
    *ret_root = (struct unit_root){type == DW_UT_skeleton || type == DW_UT_split_compile ? span_u64(&unit.rest) : 0};
    if (unit.version < 5 || type == DW_UT_skeleton)
        read_attributes(reader, &unit, abbrev, ret_root);
    return true;
}
