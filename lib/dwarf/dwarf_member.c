#include "dwarf/dwarf_member.h"

#include <dwarf.h>
#include <stdbool.h>

enum {
    DEPTH_MAX = 64,
    DIMENSIONS_MAX = 16
};

/* 0 if it has no fixed address. */
static uint64_t address_of(Dwarf_Die *variable) {
    Dwarf_Attribute location, indexed;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    Dwarf_Addr address = 0;
    if (!dwarf_attr(variable, DW_AT_location, &location) || dwarf_whatform(&location) == DW_FORM_sec_offset ||
        dwarf_getlocation(&location, &operations, &count) < 0 || count != 1)
        return 0;
    if ((operations->atom == DW_OP_addrx || operations->atom == DW_OP_GNU_addr_index) &&
        dwarf_getlocation_attr(&location, operations, &indexed) == 0)
        dwarf_formaddr(&indexed, &address);
    return operations->atom == DW_OP_addr ? operations->number : address;
}

static void index_children(Dwarf_Die *parent, unsigned depth, GHashTable *variables) {
    Dwarf_Die die;
    for (int r = dwarf_child(parent, &die); r == 0 && depth < DEPTH_MAX; r = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        uint64_t address = tag == DW_TAG_variable ? address_of(&die) : 0;
        if (address)
            g_hash_table_insert(variables, GSIZE_TO_POINTER(address), g_memdup2(&die, sizeof die));
        if (tag == DW_TAG_namespace || tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block)
            index_children(&die, depth + 1, variables);
    }
}

void dwarf_member_index_variables(Dwarf_Die *unit, GHashTable *variables) {
    index_children(unit, 0, variables);
}

static bool type_of(Dwarf_Die *die, Dwarf_Die *ret_type, Dwarf_Word *ret_size) {
    Dwarf_Attribute link;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &link), ret_type) &&
           dwarf_peel_type(ret_type, ret_type) == 0 && dwarf_aggregate_size(ret_type, ret_size) == 0 && *ret_size > 0;
}

static Dwarf_Word attribute_number(Dwarf_Die *die, unsigned name, Dwarf_Word fallback) {
    Dwarf_Attribute attribute;
    dwarf_formudata(dwarf_attr(die, name, &attribute), &fallback);
    return fallback;
}

static bool enter_array(Dwarf_Die *type, uint64_t *offset, GString *path) {
    Dwarf_Die element, range;
    Dwarf_Word size = 0, lengths[DIMENSIONS_MAX];
    if (!type_of(type, &element, &size))
        return false;
    unsigned count = 0;
    for (int r = dwarf_child(type, &range); r == 0 && count < DIMENSIONS_MAX; r = dwarf_siblingof(&range, &range))
        lengths[count++] =
            attribute_number(&range, DW_AT_count, attribute_number(&range, DW_AT_upper_bound, 0) + 1) ?: 1;
    gssize at = (gssize)path->len;
    for (uint64_t index = *offset / size; count-- > 0; index /= lengths[count]) {
        g_autofree char *subscript = g_strdup_printf("[%" G_GUINT64_FORMAT "]", count ? index % lengths[count] : index);
        g_string_insert(path, at, subscript);
    }
    *offset %= size;
    *type = element;
    return true;
}

/* Whether a member is an implementation detail of a library type, which would mean nothing to the user. */
static bool is_internal(Dwarf_Die *parent, const char *member) {
    static const char *const wrappers[] = {"Atomic", "UnsafeCell", "SyncUnsafeCell", "MaybeUninit", "ManuallyDrop"};
    for (size_t i = 0; i < G_N_ELEMENTS(wrappers); i++)
        if (g_str_has_prefix(dwarf_diename(parent) ?: "", wrappers[i]) && strchr("vp", *member))
            return true;
    return *member == '_' && (g_ascii_isupper(member[1]) || (member[1] == '_' && !g_ascii_isdigit(member[2])));
}

static bool enter_member(Dwarf_Die *type, uint64_t *offset, GString *path) {
    Dwarf_Die member, inner;
    Dwarf_Word size = 0;
    for (int r = dwarf_child(type, &member); r == 0; r = dwarf_siblingof(&member, &member)) {
        int tag = dwarf_tag(&member);
        Dwarf_Word start = attribute_number(&member, DW_AT_data_member_location,
                                            attribute_number(&member, DW_AT_data_bit_offset, 0) / 8);
        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) || dwarf_hasattr(&member, DW_AT_declaration) ||
            !type_of(&member, &inner, &size) || *offset - start >= size || (tag == DW_TAG_inheritance && size == 1))
            continue;
        /* A virtual base's offset is known only at run time, and a bit-field shares its bytes with its neighbours. */
        if (dwarf_hasattr(&member, DW_AT_virtuality) || dwarf_hasattr(&member, DW_AT_bit_size))
            continue;
        const char *name = tag == DW_TAG_member ? dwarf_diename(&member) : NULL;
        /* Rust's tuple fields are "__0" and so on. */
        if (name && !is_internal(type, name))
            g_string_append_printf(path, ".%s", name + (g_str_has_prefix(name, "__") ? 2 : 0));
        *offset -= start;
        *type = inner;
        return true;
    }
    return false;
}

char *dwarf_member_path(Dwarf_Die *variable, uint64_t offset) {
    Dwarf_Die type;
    Dwarf_Word size = 0;
    if (!type_of(variable, &type, &size))
        return NULL;
    GString *path = g_string_new(NULL);
    /* Which member of a union is meant cannot be told, so the path ends there. */
    for (unsigned depth = 0; depth < DEPTH_MAX; depth++) {
        int tag = dwarf_tag(&type);
        bool has_members = tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
        if (tag == DW_TAG_array_type ? !enter_array(&type, &offset, path)
                                     : !has_members || !enter_member(&type, &offset, path))
            break;
    }
    return g_string_free(path, FALSE);
}
