#include "query/contention/object_names.h"

#include "query/contention/contended_line.h"
#include "query/contention/pointer_types.h"

enum {
    FIRST_ARGUMENT = 5
};

/* An object that an access lies in. */
struct named_object {
    struct data_type type;
    int64_t start; /* in the line */
    char *name;
};

static bool is_thread_object(const struct pointer *pointer) {
    if (pointer->kind != POINTER_TYPED)
        return false;
    auto_data_member struct data_member member =
        data_member_find(&pointer->type, (uint64_t)pointer->offset % pointer->type.size, false);
    return g_str_has_prefix(member.leaf.type.name ?: "", "pthread_");
}

/* A method's or a library's name for its pointer is the same for all objects. */
static bool has_telling_name(const struct pointer *pointer) {
    return pointer->name && !g_str_has_prefix(pointer->name, "__") &&
           !g_strv_contains((const char *const[]){"this", "self", "dst", NULL}, pointer->name);
}

/* A library's function knows only its own part of the object, so the search goes on in its callers. */
static struct pointer find_pointer(struct pointer_types *types, const struct access *access) {
    struct pointer best = pointer_types_operand(types, access->frames[0]), current = best;
    /* The C library's internal functions have no symbols. Its locks are passed first. */
    bool is_guess = !access->frames[0]->size && access->frames[0]->is_library && access->atomic;
    if (is_guess)
        current = (struct pointer){.is_argument = true, .argument = FIRST_ARGUMENT};
    for (unsigned i = 1; i < ACCESS_FRAMES && access->frames[i] && current.is_argument && !pointer_has_own_type(&best);
         i++) {
        struct pointer outer = pointer_types_argument(types, access->frames[i], current.argument);
        outer.offset = (int64_t)((uint64_t)outer.offset + (uint64_t)current.argument_offset);
        outer.argument_offset = (int64_t)((uint64_t)outer.argument_offset + (uint64_t)current.argument_offset);
        outer.is_indexed |= current.is_indexed;
        current = outer;
        bool is_better = has_telling_name(&outer) || !best.kind || pointer_has_own_type(&outer);
        best = outer.kind == POINTER_TYPED && is_better && (!is_guess || is_thread_object(&outer)) ? outer : best;
    }
    return best;
}

/* An access past its type is to another element, unless the type ends in an array that has no bound. */
static bool fits(const struct data_member *member, const struct access *access, bool is_inside) {
    bool is_whole = member->leaf.offset == 0 && member->leaf.type.size == access->size;
    return !member->is_padding && (is_inside || is_whole || !member->own.type.size);
}

static bool name_by_pointer(struct pointer pointer, struct access *access, struct named_object *ret_object) {
    if (pointer.kind != POINTER_TYPED)
        return false;
    int64_t size = (int64_t)pointer.type.size;
    bool is_inside = pointer.offset >= 0 && pointer.offset < size;
    uint64_t offset = (uint64_t)((pointer.offset % size + size) % size);
    auto_data_member struct data_member member = data_member_find(&pointer.type, offset, pointer.is_indexed);
    bool has_own = member.own.type.size;
    if (!has_own && !has_telling_name(&pointer)) {
        pointer.name = pointer.type.name;
        pointer.names_object = true;
    }
    if (!fits(&member, access, is_inside) || pointer.offset < -size || (!has_own && !pointer.name))
        return false;
    const char *subscript = has_own || pointer.names_object ? "" : "[]";
    access->field = g_strconcat(has_own ? member.own.type.name : pointer.name, subscript,
                                member.path->str + member.own.path_length, NULL);
    /* Which element an index chose is not known, so only that element can be placed in the line. */
    struct data_part part =
        pointer.is_indexed && member.element.type.size && member.element.path_length > member.own.path_length
            ? member.element
        : has_own ? member.own
                  : (struct data_part){pointer.type, offset};
    access->type = has_own ? member.own.type.name : (member.element.type.size ? member.element : part).type.name;
    *ret_object =
        (struct named_object){part.type, (int64_t)access->offset - (int64_t)part.offset,
                              g_strndup(access->field, strlen(access->field) - (member.path->len - part.path_length))};
    return true;
}

static bool name_global(struct access *access, struct named_object *ret_object) {
    const struct global_variable *global = &access->global;
    if (!global->type.size)
        return false;
    auto_data_member struct data_member member = data_member_find(&global->type, global->offset, false);
    access->type = member.own.type.name ?: member.element.type.name ?: global->type.name;
    *ret_object = (struct named_object){global->type, (int64_t)access->offset - (int64_t)global->offset,
                                        g_strdup(access->variable)};
    return true;
}

/* Adjacent scalars of one array are one entry. */
static void add_members(const struct named_object *object, struct line_member *members) {
    struct line_member *last = NULL;
    for (int64_t at = MAX(object->start, 0); at < MIN(object->start + (int64_t)object->type.size, LINE_SIZE); at++) {
        auto_data_member struct data_member member =
            data_member_find(&object->type, (uint64_t)(at - object->start), false);
        if (g_str_has_suffix(member.path->str, "]"))
            g_string_append(g_string_truncate(member.path, (size_t)(strrchr(member.path->str, '[') - member.path->str)),
                            "[]");
        g_autofree char *field = g_strconcat(object->name, member.path->str, NULL);
        if (member.is_padding || members[at].size)
            last = NULL;
        else if (last && g_str_equal(last->field, field))
            last->size++;
        else
            *(last = &members[at]) = (struct line_member){(uint32_t)at, 1, g_steal_pointer(&field)};
        members[at].size += last && last != &members[at];
    }
}

static bool is_whole_member(const struct pointer *pointer, int64_t offset, const struct access *access) {
    if (offset < 0 || offset >= (int64_t)pointer->type.size)
        return false;
    auto_data_member struct data_member member = data_member_find(&pointer->type, (uint64_t)offset, false);
    return !member.is_padding && member.leaf.offset == 0 && member.leaf.type.size == access->size;
}

/* One instruction may reach several members, through a pointer that was chosen among them. The objects then seem to
 * overlap. Returns the pointer for access `index` if only one of them has a member at both addresses, and else none. */
static struct pointer resolve_overlap(const GPtrArray *accesses, const struct pointer *pointers, unsigned index) {
    struct pointer own = pointers[index];
    const struct access *access = accesses->pdata[index];
    if (!pointer_has_own_type(&own) || !own.type.size)
        return own;
    auto_data_member struct data_member member =
        data_member_find(&own.type, (uint64_t)own.offset % own.type.size, false);
    for (unsigned i = 0; i < accesses->len && !(own.is_indexed && member.element.type.size); i++) {
        const struct access *other = accesses->pdata[i];
        int64_t distance = (int64_t)other->offset - access->offset;
        if (other->frames[0] != access->frames[0] || pointers[i].type.die.addr != own.type.die.addr ||
            pointers[i].offset != own.offset || !distance || ABS(distance) >= (int64_t)own.type.size)
            continue;
        bool is_right = is_whole_member(&own, own.offset + distance, other);
        if (is_right == is_whole_member(&own, own.offset - distance, access))
            return (struct pointer){0};
        own.offset -= is_right ? 0 : distance;
        break;
    }
    return own;
}

static void name_line(struct pointer_types *types, struct symbolizer *symbolizer, struct candidate_line *line) {
    struct line_member members[LINE_SIZE] = {0}; /* a byte inside another's member has a size, but no field */
    g_autofree struct pointer *pointers = g_new0(struct pointer, line->accesses->len);
    for (unsigned i = 0; i < line->accesses->len; i++) {
        const struct access *access = line->accesses->pdata[i];
        if (access->frames[0] && !access->variable && !access->frames[0]->place &&
            !source_location_is_in_kernel(access->frames[0]))
            pointers[i] = find_pointer(types, access);
    }
    for (unsigned i = 0; i < line->accesses->len; i++) {
        struct access *access = line->accesses->pdata[i];
        struct named_object object = {0};
        if (!(access->variable
                  ? name_global(access, &object)
                  : name_by_pointer(line->is_spread ? pointers[i] : resolve_overlap(line->accesses, pointers, i),
                                    access, &object)))
            continue;
        access->type = symbolizer_intern(symbolizer, access->type);
        access->object_start = access->variable ? 0 : object.start;
        access->object_size = access->variable ? 0 : (int64_t)object.type.size;
        if (!line->is_spread)
            add_members(&object, members);
        g_free(object.name);
    }
    for (const struct line_member *member = members; member < members + LINE_SIZE; member++)
        if (member->field)
            g_array_append_val(line->layout, *member);
}

void object_names_find(struct symbolizer *symbolizer, const GArray *lines) {
    struct pointer_types *types = pointer_types_new(symbolizer);
    for (unsigned i = 0; i < lines->len; i++)
        name_line(types, symbolizer, g_array_index(lines, struct contended_line, i).evidence);
    pointer_types_free(types);
}
