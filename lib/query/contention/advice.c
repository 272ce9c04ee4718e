#include "query/contention/advice.h"

#include <inttypes.h>

static int64_t weight_of(const struct access *access) {
    return access->samples + access->watchpoint_hits + 100 * access->hitm;
}

static bool overlap(const struct access *a, const struct access *b) {
    return a->offset < b->offset + (b->size ?: 1) && b->offset < a->offset + (a->size ?: 1);
}

static bool has_another_thread(const struct access *access, const struct access *other) {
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
            (!best || weight_of(access) > weight_of(best)))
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
    if (access->field && !(rest && strchr(".[", *rest)))
        return g_strdup(access->field);
    return g_strdup_printf("what %s %s at offset %u", access->location->function, access->write ? "writes" : "reads",
                           access->offset);
}

char *advice_for(const struct candidate_line *candidate, struct sharing_result result) {
    const struct access *first = advice_main_access(candidate);
    if (candidate->is_spread && result.sharing == SHARING_FALSE)
        return g_strdup_printf("Give each thread a contiguous part of %s, or an array of its own: their elements are "
                               "interleaved over about %" PRId64 " lines.",
                               first->variable ?: "this memory", result.lines);
    if (candidate->is_spread)
        return g_strdup_printf("Let each thread update its own copy of %s and merge them later: threads use the same "
                               "elements, so padding will not help.",
                               first->variable ?: "this memory");
    const struct access *second = top_access(candidate, true, first) ?: top_access(candidate, false, first);
    g_autofree char *name = name_access(first, result.sharing == SHARING_FALSE ? second : NULL);
    if (result.sharing == SHARING_UNKNOWN_KIND)
        return g_strdup_printf(
            "Record for longer: %s came from another CPU's cache, but no store by another thread was sampled.", name);
    if (result.sharing == SHARING_TRUE || !second)
        return g_strdup_printf(result.sharing == SHARING_TRUE
                                   ? "Write %s less often, or keep a copy for each thread: threads use the same bytes, "
                                     "so padding will not help."
                                   : "Give %s a 64-byte line of its own.",
                               name);
    g_autofree char *other = name_access(second, first);
    bool in_order = first->offset < second->offset;
    return g_strdup_printf("Put %s and %s on different 64-byte lines, by aligning or padding them.",
                           in_order ? name : other, in_order ? other : name);
}
