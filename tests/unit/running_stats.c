/* Running statistics. */
#include "base/running_stats.h"
#include "fixture.h"

Test(running_stats, merged_parts_describe_the_whole) {
    const uint64_t base = UINT64_C(1) << 32, values[] = {4, 4, 9, 4, 5, 5, 7, 2};
    for (size_t split = 0; split <= G_N_ELEMENTS(values); split++) {
        struct running_stats first = {0}, second = {0};
        for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
            running_stats_add(i < split ? &first : &second, base + values[i]);
        running_stats_merge(&first, second);
        g_autoptr(json_object) doc = json_object_new_object();
        running_stats_describe_whole(first, doc);
        cr_assert(doc_int(doc, "count") == 8 && doc_int(doc, "sum") == (int64_t)(8 * base + 40));
        cr_assert(doc_int(doc, "min") == (int64_t)base + 2 && doc_int(doc, "max") == (int64_t)base + 9);
        cr_assert_float_eq(doc_double(doc, "mean") - (double)base, 5, 1e-4);
        cr_assert_float_eq(doc_double(doc, "stddev"), 2.13809, 1e-4);
    }
}

Test(running_stats, one_value_has_no_spread) {
    struct running_stats one = {0};
    running_stats_add(&one, 42);
    g_autoptr(json_object) doc = json_object_new_object();
    running_stats_describe_whole(one, doc);
    cr_assert(doc_int(doc, "min") == 42 && doc_get(doc, "stddev") && doc_double(doc, "stddev") == 0);
}
