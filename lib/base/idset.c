#include "base/idset.h"

#include <string.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/lower_bound.h"
#include "base/order.h"
#include "base/text.h"
#include "base/units.h"

enum {
    IDSET_COUNT_MAX = 65536,
    BRIEF_WIDTH = 32
};

struct idset *idset_new(void) {
    return g_new0(struct idset, 1);
}

void idset_free(struct idset *set) {
    if (!set)
        return;
    g_free(set->ids);
    g_free(set);
}

/* The position of the first id that is not below `id`. */
static unsigned lower_bound(const struct idset *set, uint32_t id) {
    return COUNT_LEADING(at, set->count, set->ids[at] < id);
}

bool idset_contains(const struct idset *set, uint32_t id) {
    unsigned at = lower_bound(set, id);
    return at < set->count && set->ids[at] == id;
}

void idset_add(struct idset *set, uint32_t id) {
    if (idset_contains(set, id))
        return;
    unsigned at = lower_bound(set, id);
    if ((set->count & (set->count - 1)) == 0) /* the capacity is a power of two */
        set->ids = g_renew(uint32_t, set->ids, MAX(2 * set->count, 1));
    memmove(set->ids + at + 1, set->ids + at, (set->count++ - at) * sizeof *set->ids);
    set->ids[at] = id;
}

struct id_range {
    uint32_t first, last;
};

static int parse_range(const char *text, struct id_range *ret_range, GError **error) {
    g_auto(GStrv) ends = g_strsplit(text, "-", 2);
    uint64_t first = 0, last = 0;
    if (parse_number(g_strstrip(ends[0]), 0, IDSET_ID_MAX, &first, NULL) < 0 ||
        parse_number(g_strstrip(ends[ends[1] ? 1 : 0]), 0, IDSET_ID_MAX, &last, NULL) < 0)
        return error_set(error, ERROR_USAGE, "'%s' is not a number up to %u or a range; write a list such as 0,2-3",
                         text, IDSET_ID_MAX);
    if (first > last)
        return error_set(error, ERROR_USAGE, "the range '%s' runs backwards; write %u-%u", text, (unsigned)last,
                         (unsigned)first);
    *ret_range = (struct id_range){(uint32_t)first, (uint32_t)last};
    return 0;
}

static int compare_ranges(const void *left, const void *right) {
    const struct id_range *a = left, *b = right;
    return ORDER_OF(a->first, b->first);
}

int idset_parse(const char *text, struct idset **ret_set, GError **error) {
    g_auto(GStrv) words = text_split_list(text);
    unsigned count = g_strv_length(words);
    g_autofree struct id_range *ranges = g_new0(struct id_range, count + 1);
    for (unsigned i = 0; i < count; i++) {
        int r = parse_range(words[i], &ranges[i], error);
        if (r < 0)
            return r;
    }
    /* Sorted, so that each id is visited once and appended at the end, however the ranges overlap. */
    qsort(ranges, count, sizeof *ranges, compare_ranges);
    g_autoptr(idset) set = idset_new();
    for (uint32_t i = 0, id = 0; i < count; i++) {
        for (id = MAX(id, ranges[i].first); id <= ranges[i].last; id++) {
            if (set->count == IDSET_COUNT_MAX)
                return error_set(error, ERROR_USAGE, "'%u-%u' makes the list longer than %d numbers", ranges[i].first,
                                 ranges[i].last, IDSET_COUNT_MAX);
            idset_add(set, id);
        }
    }
    if (set->count == 0)
        return error_set(error, ERROR_USAGE, "the list is empty; write one such as 0,2-3");
    *ret_set = g_steal_pointer(&set);
    return 0;
}

struct idset *idset_read_cpus(const char *name) {
    g_autofree char *text = file_read_text("/sys/devices/system/cpu/%s", name);
    struct idset *set = NULL;
    return idset_parse(text, &set, NULL) == 0 ? set : idset_new();
}

char *idset_format(const struct idset *set) {
    GString *text = g_string_new(set->count ? NULL : "none");
    for (unsigned first = 0, last = 0; first < set->count; first = ++last) {
        while (last + 1 < set->count && set->ids[last + 1] == set->ids[last] + 1)
            last++;
        g_string_append_printf(text, "%s%u", first ? "," : "", set->ids[first]);
        if (last > first)
            g_string_append_printf(text, "-%u", set->ids[last]);
    }
    return g_string_free(text, FALSE);
}

char *idset_format_briefly(const struct idset *set) {
    g_autofree char *all = idset_format(set);
    return strlen(all) <= BRIEF_WIDTH ? g_steal_pointer(&all)
                                      : g_strdup_printf("%u and %u more", set->ids[0], set->count - 1);
}
