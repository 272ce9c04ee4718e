#include "dwarf/dwarf_member.h"

#include <dwarf.h>

#include "base/text.h"

enum {
    DEPTH_MAX = 64,
    DIMENSIONS_MAX = 16
};

#define TYPE_SIZE_MAX (UINT64_C(1) << 46)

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

static void index_children(Dwarf_Die *parent, unsigned depth, GHashTable *variables, void **last) {
    Dwarf_Die die;
    for (int r = dwarf_child(parent, &die); r == 0 && depth < DEPTH_MAX && (uintptr_t)die.addr > (uintptr_t)*last;
         r = dwarf_siblingof(&die, &die)) {
        *last = die.addr;
        int tag = dwarf_tag(&die);
        uint64_t address = tag == DW_TAG_variable ? address_of(&die) : 0;
        if (address)
            g_hash_table_insert(variables, GSIZE_TO_POINTER(address), g_memdup2(&die, sizeof die));
        if (tag == DW_TAG_namespace || tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block)
            index_children(&die, depth + 1, variables, last);
    }
}

void dwarf_member_index_variables(Dwarf_Die *unit, GHashTable *variables) {
    index_children(unit, 0, variables, &(void *){NULL});
}

static bool has_members(Dwarf_Die *type) {
    return dwarf_tag(type) == DW_TAG_structure_type || dwarf_tag(type) == DW_TAG_class_type;
}

bool data_type_of(Dwarf_Die *die, struct data_type *ret_type) {
    struct data_type type = {*die};
    Dwarf_Attribute link;
    const char *alias = NULL;
    for (unsigned depth = 0; depth < DEPTH_MAX; depth++) {
        if (!dwarf_formref_die(dwarf_attr_integrate(&type.die, DW_AT_type, &link), &type.die))
            return false;
        int tag = dwarf_tag(&type.die);
        alias = tag == DW_TAG_typedef ? dwarf_diename(&type.die) : alias;
        if (tag != DW_TAG_typedef && tag != DW_TAG_const_type && tag != DW_TAG_volatile_type &&
            tag != DW_TAG_restrict_type && tag != DW_TAG_atomic_type)
            break;
    }
    /* A type unit holds the definition. */
    dwarf_formref_die(dwarf_attr(&type.die, DW_AT_signature, &link), &type.die);
    type.name = dwarf_diename(&type.die) ?: alias;
    if (dwarf_aggregate_size(&type.die, &type.size) != 0 || !type.size || type.size > TYPE_SIZE_MAX)
        return false;
    *ret_type = type;
    return true;
}

bool data_type_pointee(const struct data_type *type, struct data_type *ret_pointee) {
    Dwarf_Die die = type->die;
    int tag = dwarf_tag(&die);
    return (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type) &&
           data_type_of(&die, ret_pointee);
}

static bool is_wrapper(const struct data_type *type) {
    static const char *const prefixes[] = {"UnsafeCell<",
                                           "SyncUnsafeCell<",
                                           "MaybeUninit<",
                                           "ManuallyDrop<",
                                           "NonNull<",
                                           "Unique<",
                                           "Arc<",
                                           "Vec<",
                                           "RawVec",
                                           "Iter<",
                                           "IterMut<",
                                           "CachePadded<",
                                           "sync.",
                                           "sync/",
                                           "internal/",
                                           "runtime/",
                                           "[]",
                                           "&",
                                           "*",
                                           NULL};
    const char *name = type->name ?: "";
    return text_has_any_prefix(name, prefixes) ||
           (g_str_has_prefix(name, "Atomic") &&
            g_regex_match_simple("^Atomic([IU](size|\\d+)$|Bool$|Ptr<|<)", name, 0, 0));
}

bool data_type_is_own(const struct data_type *type) {
    static const char *const prefixes[] = {"_",
                                           "atomic<",
                                           "atomic_flag",
                                           "array<",
                                           "vector<",
                                           "unique_ptr<",
                                           "shared_ptr<",
                                           "tuple<",
                                           "lock_guard<",
                                           "unique_lock<",
                                           "reference_wrapper<",
                                           "pthread_",
                                           "ArcInner<",
                                           "Mutex<",
                                           "MutexGuard<",
                                           "RwLock<",
                                           "{",
                                           "(",
                                           "<",
                                           NULL};
    Dwarf_Die die = type->die;
    return has_members(&die) && type->name && !text_has_any_prefix(type->name, prefixes) &&
           !g_str_equal(type->name, "mutex") && !is_wrapper(type);
}

static Dwarf_Word attribute_number(Dwarf_Die *die, unsigned name, Dwarf_Word fallback) {
    Dwarf_Attribute attribute;
    dwarf_formudata(dwarf_attr(die, name, &attribute), &fallback);
    return fallback;
}

static bool enter_array(struct data_member *member, bool is_indexed) {
    struct data_type element;
    Dwarf_Die range;
    Dwarf_Word lengths[DIMENSIONS_MAX];
    if (!data_type_of(&member->leaf.type.die, &element))
        return false;
    unsigned count = 0;
    for (int r = dwarf_child(&member->leaf.type.die, &range); r == 0 && count < DIMENSIONS_MAX;
         r = dwarf_siblingof(&range, &range))
        lengths[count++] =
            attribute_number(&range, DW_AT_count, attribute_number(&range, DW_AT_upper_bound, 0) + 1) ?: 1;
    gssize at = (gssize)member->path->len;
    for (uint64_t index = member->leaf.offset / element.size; count-- > 0; index /= lengths[count]) {
        g_autofree char *subscript = g_strdup_printf("[%" G_GUINT64_FORMAT "]", count ? index % lengths[count] : index);
        g_string_insert(member->path, at, is_indexed ? "[]" : subscript);
    }
    member->element = member->leaf = (struct data_part){element, member->leaf.offset % element.size, member->path->len};
    return true;
}

/* Whether a member is an implementation detail of a library type, which would mean nothing to the user. */
static bool is_internal(const struct data_type *parent, const char *member) {
    return is_wrapper(parent) ||
           (*member == '_' && (g_ascii_isupper(member[1]) || (member[1] == '_' && !g_ascii_isdigit(member[2]))));
}

static bool enter_member(struct data_member *member) {
    Dwarf_Die child;
    struct data_type inner;
    uint64_t offset = member->leaf.offset;
    for (int r = dwarf_child(&member->leaf.type.die, &child); r == 0; r = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        Dwarf_Word start = attribute_number(&child, DW_AT_data_member_location,
                                            attribute_number(&child, DW_AT_data_bit_offset, 0) / 8);
        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) || dwarf_hasattr(&child, DW_AT_declaration) ||
            !data_type_of(&child, &inner) || offset - start >= inner.size ||
            (tag == DW_TAG_inheritance && inner.size == 1))
            continue;
        /* A virtual base's offset is known only at run time, and a bit-field shares its bytes with its neighbours. */
        if (dwarf_hasattr(&child, DW_AT_virtuality) || dwarf_hasattr(&child, DW_AT_bit_size))
            continue;
        const char *name = tag == DW_TAG_member ? dwarf_diename(&child) : NULL;
        /* Rust's tuple fields are "__0" and so on. */
        if (name && !is_internal(&member->leaf.type, name))
            g_string_append_printf(member->path, ".%s", name + (g_str_has_prefix(name, "__") ? 2 : 0));
        member->leaf = (struct data_part){inner, offset - start, member->path->len};
        return true;
    }
    member->is_padding = true;
    return false;
}

struct data_member data_member_find(const struct data_type *type, uint64_t offset, bool is_indexed) {
    struct data_member member = {g_string_new(NULL), {*type, offset}};
    /* Which member of a union is meant cannot be told, so the path ends there. */
    for (unsigned depth = 0; type->size && depth < DEPTH_MAX; depth++) {
        if (!member.own.type.size && data_type_is_own(&member.leaf.type))
            member.own = member.leaf;
        if (dwarf_tag(&member.leaf.type.die) == DW_TAG_array_type
                ? !enter_array(&member, is_indexed)
                : !has_members(&member.leaf.type.die) || !enter_member(&member))
            break;
    }
    return member;
}

void data_member_clear(struct data_member *member) {
    g_string_free(member->path, TRUE);
}
