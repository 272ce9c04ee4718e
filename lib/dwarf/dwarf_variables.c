#include "dwarf/dwarf_variables.h"

#include <dwarf.h>

enum {
    DEPTH_MAX = 64,
    PLACES_MAX = 1 << 14,
    STEPS_MAX = 1 << 18,
    REGISTERS = 16
};

struct listing {
    GArray *places;
    struct variable_place frame_base;
    bool has_frame_base;
    unsigned steps; /* the tree is untrusted, and may reach an entry on many paths */
};

/* Reads an expression of the simple forms, without its piece operator. */
static bool read_place(const struct listing *listing, const Dwarf_Op *first, size_t count,
                       struct variable_place *place) {
    bool is_value = count == 2 && first[1].atom == DW_OP_stack_value;
    if (count != 1 && !is_value)
        return false;
    place->is_in_memory = !is_value;
    place->offset = (int64_t)first->number;
    if (first->atom >= DW_OP_reg0 && first->atom < DW_OP_reg0 + REGISTERS) {
        place->is_in_memory = false;
        place->base = first->atom - DW_OP_reg0;
        place->offset = 0;
    } else if (first->atom >= DW_OP_breg0 && first->atom < DW_OP_breg0 + REGISTERS) {
        place->base = first->atom - DW_OP_breg0;
    } else if (first->atom == DW_OP_call_frame_cfa) {
        place->base = PLACE_CFA;
        place->offset = 0;
    } else if (first->atom == DW_OP_fbreg && listing->has_frame_base) {
        place->base = listing->frame_base.base;
        place->offset = (int64_t)(first->number + (uint64_t)listing->frame_base.offset);
    } else {
        return false;
    }
    return place->offset == (int32_t)place->offset;
}

static void add_pieces(struct listing *listing, const Dwarf_Op *operations, size_t count, struct variable_place place) {
    for (size_t first = 0, end = 0; first < count && listing->places->len < PLACES_MAX; first = ++end) {
        while (end < count && operations[end].atom != DW_OP_piece)
            end++;
        place.piece_size = end < count ? operations[end].number : place.type.size;
        if (place.piece_offset < place.type.size && read_place(listing, operations + first, end - first, &place))
            g_array_append_val(listing->places, place);
        place.piece_offset += place.piece_size;
    }
}

static void add_variable(struct listing *listing, Dwarf_Die *variable, Dwarf_Die *scope) {
    struct variable_place place = {.name = dwarf_diename(variable)};
    Dwarf_Attribute location;
    if (!dwarf_attr(variable, DW_AT_location, &location) || !data_type_of(variable, &place.type))
        return;
    Dwarf_Addr base = 0, scope_base = 0;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    for (ptrdiff_t at = 0;
         listing->steps++ < STEPS_MAX &&
         (at = dwarf_getlocations(&location, at, &base, &place.start, &place.end, &operations, &count)) > 0;) {
        if (place.end != UINT64_MAX) {
            add_pieces(listing, operations, count, place);
            continue;
        }
        for (ptrdiff_t range = 0; listing->steps++ < STEPS_MAX &&
                                  (range = dwarf_ranges(scope, range, &scope_base, &place.start, &place.end)) > 0;)
            add_pieces(listing, operations, count, place);
    }
}

static void add_scope(struct listing *listing, Dwarf_Die *scope, unsigned depth) {
    Dwarf_Die die;
    for (int r = dwarf_child(scope, &die); r == 0 && listing->steps++ < STEPS_MAX; r = dwarf_siblingof(&die, &die))
        if (dwarf_tag(&die) == DW_TAG_variable || dwarf_tag(&die) == DW_TAG_formal_parameter)
            add_variable(listing, &die, scope);
    for (int r = dwarf_child(scope, &die); r == 0 && depth < DEPTH_MAX && listing->steps++ < STEPS_MAX;
         r = dwarf_siblingof(&die, &die))
        if (dwarf_tag(&die) == DW_TAG_lexical_block || dwarf_tag(&die) == DW_TAG_inlined_subroutine)
            add_scope(listing, &die, depth + 1);
}

GArray *dwarf_variables_list(Dwarf_Die *function) {
    struct listing listing = {g_array_new(FALSE, FALSE, sizeof(struct variable_place))};
    Dwarf_Attribute attribute;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    listing.has_frame_base = dwarf_attr(function, DW_AT_frame_base, &attribute) &&
                             dwarf_getlocation(&attribute, &operations, &count) == 0 &&
                             read_place(&listing, operations, count, &listing.frame_base);
    add_scope(&listing, function, 0);
    return listing.places;
}
