#include "query/profile/hot_regions.h"

#include "base/order.h"
#include "query/answer/answer.h"

#define COVERED_SHARE 0.9

/* A region reaches so many rows beyond its hot ones. A region that would pass the limit on rows is left out. */
enum {
    SHOWN_ROWS_MAX = 160,
    MARGIN_ROWS = 3
};

struct hot_region {
    size_t first, end;
    double ns;
};

static double time_of(json_object *row) {
    return (double)doc_int(row, "self_ns") + (double)doc_int(row, "callees_ns");
}

static bool is_same_code(json_object *a, json_object *b) {
    return json_object_equal(doc_get(a, "start"), doc_get(b, "start"));
}

static int compare_regions(const void *left, const void *right) {
    const struct hot_region *a = left, *b = right;
    return ORDER_OF(b->ns, a->ns) ?: ORDER_OF(a->first, b->first);
}

/* The hottest first. */
static GArray *find_regions(json_object *rows, double least_ns) {
    GArray *regions = g_array_new(FALSE, FALSE, sizeof(struct hot_region));
    for (size_t i = 0, count = doc_length(rows); i < count; i++) {
        json_object *row = doc_at(rows, i);
        if (time_of(row) <= least_ns)
            continue;
        struct hot_region around = {i, i + 1},
                          *last = regions->len ? &g_array_index(regions, struct hot_region, regions->len - 1) : NULL;
        while (around.first && i - around.first < MARGIN_ROWS && is_same_code(doc_at(rows, around.first - 1), row))
            around.first--;
        while (around.end < count && around.end - i <= MARGIN_ROWS && is_same_code(doc_at(rows, around.end), row))
            around.end++;
        if (last && around.first <= last->end && is_same_code(doc_at(rows, last->first), row))
            last->end = around.end;
        else
            g_array_append_val(regions, around);
    }
    for (struct hot_region *region = (void *)regions->data, *end = region + regions->len; region < end; region++)
        for (size_t i = region->first; i < region->end; i++)
            region->ns += time_of(doc_at(rows, i));
    g_array_sort(regions, compare_regions);
    return regions;
}

void hot_regions_number(json_object *rows, bool is_full) {
    is_full |= doc_length(rows) <= SHOWN_ROWS_MAX;
    double total_ns = 0, covered_ns = 0;
    for (size_t i = 0; i < doc_length(rows); i++) {
        row_set_if(doc_at(rows, i), "region", is_full, 1);
        total_ns += time_of(doc_at(rows, i));
    }
    /* An instruction is hot if it has more than its part of a listing of that length. */
    g_autoptr(GArray) regions = find_regions(rows, is_full ? total_ns : total_ns / (4 * SHOWN_ROWS_MAX));
    size_t shown = 0, number = 0;
    for (const struct hot_region *region = (const void *)regions->data, *end = region + regions->len;
         region < end && covered_ns < COVERED_SHARE * total_ns; region++) {
        if (shown && shown + region->end - region->first > SHOWN_ROWS_MAX)
            break;
        number++;
        for (size_t i = region->first; i < region->end; i++)
            doc_set_int(doc_at(rows, i), "region", (int64_t)number);
        shown += region->end - region->first;
        covered_ns += region->ns;
    }
}
