#include "query/contention/advice.h"
#include "base/order.h"
#include "query/symbolize/runtime_names.h"

#include <inttypes.h>

static int64_t weight_of(const struct access *access) {
    return access->samples + access->watchpoint_hits + 100 * access->hitm;
}

/* Ties do not depend on the order in which the shards were read. */
static bool is_better(const struct access *access, const struct access *best) {
    if (!best || weight_of(access) != weight_of(best))
        return !best || weight_of(access) > weight_of(best);
    return (ORDER_OF(access->offset, best->offset) ?: ORDER_OF(best->write, access->write) ?: ORDER_OF(access->location->line, best->location->line) ?: strcmp(access->location->function, best->location->function)) < 0;
}

static bool overlap(const struct access *a, const struct access *b) {
    return a->offset < b->offset + (b->size ?: 1) && b->offset < a->offset + (a->size ?: 1);
}

/* Threads that swap their tasks are in both. */
static bool has_another_thread(const struct access *access, const struct access *other) {
    if (access->tids->count > 1)
        return true;
    for (unsigned i = 0; i < access->tids->count; i++)
        if (!idset_contains(other->tids, access->tids->ids[i]))
            return true;
    return false;
}

/* The access with the most evidence. If `writing`, it must be a write. It must not overlap `apart_from`, if that is
 * given, and must have a thread that `apart_from` lacks. */
static const struct access *top_access(const struct candidate_line *candidate, bool writing,
                                       const struct access *apart_from) {
    const struct access *best = NULL;
    for (unsigned i = 0; i < candidate->accesses->len; i++) {
        const struct access *access = candidate->accesses->pdata[i];
        if (access->write >= writing &&
            (!apart_from || (!overlap(access, apart_from) && has_another_thread(access, apart_from))) &&
            is_better(access, best))
            best = access;
    }
    return best;
}

const struct access *advice_main_access(const struct candidate_line *candidate) {
    return top_access(candidate, true, NULL) ?: top_access(candidate, false, NULL);
}

/* Names an access. A field that contains the other's field, as a union or a bit-field's struct does, would not tell
 * them apart, so the function and offset are used. */
static char *name_access(const struct access *access, const struct access *other) {
    const char *rest = access->field && other && other->field && g_str_has_prefix(other->field, access->field)
                           ? other->field + strlen(access->field)
                           : NULL;
    bool is_other_element =
        rest && !*rest && (access->object_start != other->object_start || strstr(access->field, "[]"));
    if (access->field && (is_other_element || !(rest && strchr(".[", *rest))))
        return g_strdup(access->field);
    return g_strdup_printf("what %s %s at offset %u", access->location->function, access->write ? "writes" : "reads",
                           access->offset);
}

/* How the access's language aligns a type, or else a member. */
static const char *alignment_syntax(const struct access *access, bool is_of_type) {
    const char *file = access->location->file ?: "";
    if (g_str_has_suffix(file, ".go"))
        return is_of_type ? "a last member _ [64]byte" : "a member _ [64]byte before it";
    if (g_str_has_suffix(file, ".rs"))
        return is_of_type ? "#[repr(align(64))]" : "a wrapper type with #[repr(align(64))]";
    return "alignas(64)";
}

/* The array in which two fields are different elements; or NULL. */
static char *common_array(const char *first, const char *second) {
    size_t length = 0;
    while (first[length] && first[length] == second[length])
        length++;
    while (length > 0 && g_ascii_isdigit(first[length - 1]))
        length--;
    return length > 0 && first[length - 1] == '[' ? g_strndup(first, length - 1) : NULL;
}

/* The array that an access's object is an element of, if its name shows one. */
static char *indexed_array(const struct access *access) {
    const char *subscript = g_strrstr(access->field, "[]");
    return subscript ? g_strndup(access->field, (size_t)(subscript - access->field)) : NULL;
}

static bool is_in_java(const struct access *access) {
    return g_str_equal(access->location->module, JAVA_MODULE);
}

/* The JVM lays out objects as it likes, and moves them. */
static char *java_edit_for(const struct access *access) {
    if (g_str_has_suffix(access->field, "[]"))
        return g_strdup("leave 64 bytes of the array unused between the threads' elements");
    return g_strdup_printf("mark %s @jdk.internal.vm.annotation.Contended and run with -XX:-RestrictContended, or "
                           "surround it with unused long fields in a superclass and a subclass",
                           access->field);
}

/* `second` is at the higher offset. NULL if the names do not tell. */
static char *edit_for(const struct access *first, const struct access *second) {
    if (!first->field || !second->field)
        return NULL;
    if (is_in_java(second))
        return java_edit_for(second);
    bool are_one_object =
        first->object_size ? first->object_start == second->object_start : first->variable == second->variable;
    g_autofree char *array = are_one_object                              ? common_array(first->field, second->field)
                             : g_strcmp0(first->type, second->type) == 0 ? indexed_array(first)
                                                                         : NULL;
    if (array && first->size && second->offset - first->offset > 2 * first->size && g_str_has_suffix(first->field, "]"))
        return g_strdup_printf("start each thread's part of %s on a 64-byte boundary", array);
    if (array)
        return g_strdup_printf("pad each element of %s to 64 bytes", array);
    if (are_one_object || second->variable)
        return g_strdup_printf("align %s to 64 bytes, with %s", are_one_object ? second->field : second->variable,
                               alignment_syntax(second, false));
    g_autofree char *own_array = indexed_array(second) ?: indexed_array(first);
    if (own_array)
        return g_strdup_printf("align %s to 64 bytes, and pad its elements", own_array);
    if (!second->type || !second->object_size || first->object_start + first->object_size > second->object_start)
        return NULL;
    return g_strdup_printf("they are in adjacent objects, so pad %s from %" PRId64 " to %" PRId64
                           " bytes and align it, with %s",
                           second->type, second->object_size,
                           (second->object_size + LINE_SIZE - 1) / LINE_SIZE * LINE_SIZE +
                               (second->object_size % LINE_SIZE ? 0 : LINE_SIZE),
                           alignment_syntax(second, true));
}

static char *advice_to_separate(const struct access *first, const struct access *second) {
    g_autofree char *name = name_access(first, second);
    if (!second)
        return g_strdup_printf("Give %s a 64-byte line of its own.", name);
    g_autofree char *other = name_access(second, first);
    bool in_order = first->offset < second->offset;
    g_autofree char *edit = in_order ? edit_for(first, second) : edit_for(second, first);
    if (g_str_equal(name, other))
        return g_strdup_printf("Put each thread's %s on its own 64-byte line%s%s.", name, edit ? ": " : "", edit ?: "");
    return g_strdup_printf("Put %s and %s on different 64-byte lines%s%s.", in_order ? name : other,
                           in_order ? other : name, edit ? ": " : ", by aligning or padding them", edit ?: "");
}

/* Another member of the same object that threads use; or NULL. */
static const struct access *other_member(const struct candidate_line *candidate, const struct access *first) {
    const struct access *best = NULL;
    for (unsigned i = 0; first->object_size && i < candidate->accesses->len; i++) {
        const struct access *access = candidate->accesses->pdata[i];
        if (access->type == first->type && access->object_start == first->object_start && !overlap(access, first) &&
            has_another_thread(access, first) && g_strcmp0(access->field, first->field) != 0 &&
            10 * weight_of(access) > weight_of(first) && is_better(access, best))
            best = access;
    }
    return best;
}

/* Whether different code uses another member, where threads with interleaved objects would all run the same. */
static bool has_members_apart(const struct candidate_line *candidate, const struct access *first) {
    const struct access *other = other_member(candidate, first);
    return other && other->location->function != first->location->function;
}

static char *advice_for_spread(const struct access *access, struct sharing_result result) {
    const char *name = access->variable ?: access->field ?: "this memory";
    if (result.sharing == SHARING_FALSE && access->object_size && access->type &&
        g_str_has_prefix(name, access->type) && !strstr(name, "[]"))
        return g_strdup_printf("Pad %s from %" PRId64
                               " bytes to a multiple of 64 and align it, with %s, or give each thread a contiguous "
                               "part: their %s are interleaved over about %" PRId64 " lines.",
                               access->type, access->object_size, alignment_syntax(access, true), name, result.lines);
    if (result.sharing == SHARING_FALSE)
        return g_strdup_printf("Give each thread a contiguous part of %s, or objects of its own that are padded to 64 "
                               "bytes: their data is "
                               "interleaved over about %" PRId64 " lines.",
                               name, result.lines);
    return g_strdup_printf("Let each thread update its own copy of %s and merge them later%s.", name,
                           result.sharing == SHARING_TRUE ? ": threads use the same elements, so padding will not help"
                                                          : "");
}

char *advice_for(const struct candidate_line *candidate, struct sharing_result result) {
    const struct access *first = advice_main_access(candidate);
    if (candidate_line_is_in_kernel(candidate))
        return g_strdup_printf("The line is the kernel's, in %s. Have fewer threads make that call at once, or give "
                               "each its own file, socket or mapping.",
                               (first->library_location ?: first->location)->function);
    if (candidate->is_spread && result.sharing == SHARING_FALSE && has_members_apart(candidate, first))
        return advice_to_separate(first, other_member(candidate, first));
    if (candidate->is_spread)
        return advice_for_spread(first, result);
    if (result.sharing == SHARING_FALSE)
        return advice_to_separate(first, top_access(candidate, true, first) ?: top_access(candidate, false, first));
    g_autofree char *name = name_access(first, NULL);
    if (result.sharing == SHARING_TRUE)
        return g_strdup_printf("Write %s less often, or keep a copy for each thread: threads use the same bytes, so "
                               "padding will not help.",
                               name);
    if (result.sharing == SHARING_BOTH)
        return g_strdup("Padding removes only a part: move the fields that one thread uses to other lines, and write "
                        "those that several use less often.");
    return g_strdup_printf(
        first->write
            ? "Record for longer: threads contend for the line of %s, but too few samples show whether for the same "
              "bytes."
            : "Record for longer: %s came from another CPU's cache, but no store by another thread was sampled.",
        name);
}
