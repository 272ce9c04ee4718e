#include "store/rollup_files.h"

#include <inttypes.h>

#include "base/order.h"

#define TIME_MAX_NS (INT64_C(1) << 62)

static const struct {
    const char *name;
    int64_t step_ns;
    unsigned percent; /* of the budget */
} tiers[TIER_COUNT] = {{"minutes", NS_PER_MINUTE, 11},
                       {"hours", NS_PER_HOUR, 12},
                       {"days", NS_PER_DAY, 1},
                       {"months", 32 * NS_PER_DAY, 1}};

int64_t rollup_step_ns(enum rollup_tier tier) {
    return tiers[tier].step_ns;
}

uint64_t rollup_tier_cap(enum rollup_tier tier, uint64_t max_size) {
    return max_size / 100 * tiers[tier].percent;
}

char *rollup_file_name(struct rollup_file file) {
    g_autofree char *era = file.era ? g_strdup_printf("-%" PRIu64, file.era) : NULL;
    return g_strdup_printf(STORE_ROLLUPS "/%s-%" PRId64 "-%" PRId64 "%s", tiers[file.tier].name, file.start_ns,
                           file.end_ns, era ?: "");
}

bool rollup_file_is_valid(struct rollup_file file) {
    return file.tier < TIER_COUNT && file.start_ns >= 0 && file.start_ns < file.end_ns && file.end_ns < TIME_MAX_NS &&
           file.era <= INT64_MAX;
}

bool rollup_file_parse(const char *name, struct rollup_file *ret_file) {
    g_auto(GStrv) parts = g_strsplit(name, "-", 4);
    if (g_strv_length(parts) < 3 || (parts[3] && store_number_in_name(parts[3], "", "") <= 0))
        return false;
    struct rollup_file file = {0, store_number_in_name(parts[1], "", ""), store_number_in_name(parts[2], "", ""),
                               parts[3] ? (uint64_t)store_number_in_name(parts[3], "", "") : 0};
    while (file.tier < TIER_COUNT && !g_str_equal(parts[0], tiers[file.tier].name))
        file.tier++;
    if (rollup_file_is_valid(file))
        *ret_file = file;
    return rollup_file_is_valid(file);
}

int rollup_file_compare(const void *left, const void *right) {
    const struct rollup_file *a = left, *b = right;
    return ORDER_OF(a->tier, b->tier) ?: ORDER_OF(a->era, b->era) ?: ORDER_OF(a->start_ns, b->start_ns) ?: ORDER_OF(b->end_ns, a->end_ns);
}

bool rollup_file_is_in(struct rollup_file file, struct rollup_file pack) {
    return file.tier == pack.tier && file.era == pack.era && file.start_ns >= pack.start_ns &&
           file.end_ns <= pack.end_ns;
}

struct rollup_index rollup_index_read(const struct store *store) {
    g_autoptr(GPtrArray) names = store_list_folder(store, STORE_ROLLUPS);
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct rollup_file));
    for (unsigned i = 0; names && i < names->len; i++) {
        struct rollup_file file;
        if (rollup_file_parse(names->pdata[i], &file))
            g_array_append_val(all, file);
    }
    g_array_sort(all, rollup_file_compare);

    struct rollup_index index;
    for (enum rollup_tier tier = 0; tier < TIER_COUNT; tier++)
        index.files[tier] = g_array_new(FALSE, FALSE, sizeof(struct rollup_file));
    struct rollup_file last = {TIER_COUNT};
    for (unsigned i = 0; i < all->len; i++) {
        struct rollup_file file = g_array_index(all, struct rollup_file, i);
        if (rollup_file_is_in(file, last))
            continue;
        g_array_append_val(index.files[file.tier], file);
        last = file;
    }
    return index;
}

struct rollup_index rollup_index_of_era(const struct rollup_index *all, uint64_t era) {
    struct rollup_index index;
    for (enum rollup_tier tier = 0; tier < TIER_COUNT; tier++) {
        index.files[tier] = g_array_new(FALSE, FALSE, sizeof(struct rollup_file));
        FOR_EACH_ROLLUP_FILE (file, all, tier)
            if (file->era == era)
                g_array_append_vals(index.files[tier], file, 1);
    }
    return index;
}

struct rollup_index rollup_index_read_era(const struct store *store, uint64_t era) {
    auto_rollup_index struct rollup_index all = rollup_index_read(store);
    return rollup_index_of_era(&all, era);
}

void rollup_index_clear(struct rollup_index *index) {
    for (enum rollup_tier tier = 0; tier < TIER_COUNT; tier++)
        g_clear_pointer(&index->files[tier], g_array_unref);
}
