#include "history/compaction.h"

#include "base/order.h"
#include "history/rollup_builder.h"
#include "history/rollup_tiers.h"
#include "history/run_files.h"
#include "rollup/rollup_codec.h"
#include "rollup/rollup_reduce.h"

/* A shorter pause in the recording is a gap within a rollup, and not the end of one. */
#define PAUSE_MIN_NS (2 * NS_PER_S)

/* Bounds the work that a kill wastes. */
#define FILE_LENGTH_MAX_NS (10 * NS_PER_MINUTE)

static int compare_ranges(const void *left, const void *right) {
    return ORDER_OF(((const struct range *)left)->from_ns, ((const struct range *)right)->from_ns);
}

static void add_recorded(const struct store *store, uint32_t cpu, enum ring_kind ring, struct range wanted,
                         GArray *ranges) {
    g_autoptr(GPtrArray) segments = segment_list(store, cpu, ring);
    for (unsigned i = 0; i < segments->len; i++) {
        const struct segment *segment = segments->pdata[i];
        struct range range = {
            MAX(sum_saturated(segment->start_ns, segment->wall_offset_ns), wanted.from_ns),
            MIN(sum_saturated(sum_saturated(segment->end_ns, segment->wall_offset_ns), 1), wanted.to_ns)};
        if (range.from_ns < range.to_ns)
            g_array_append_val(ranges, range);
    }
}

/* The parts of a range that have raw data, in order, and cut at each whole minute. */
static GArray *list_intervals(const struct store *store, struct range wanted) {
    g_autoptr(GArray) recorded = g_array_new(FALSE, FALSE, sizeof(struct range));
    g_autoptr(idset) shards = store_list_shards(store);
    for (unsigned i = 0; i < shards->count; i++)
        for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
            add_recorded(store, shards->ids[i], ring, wanted, recorded);
    g_array_sort(recorded, compare_ranges);

    GArray *intervals = g_array_new(FALSE, FALSE, sizeof(struct range));
    for (unsigned i = 0; i < recorded->len;) {
        struct range whole = g_array_index(recorded, struct range, i);
        for (; i < recorded->len && g_array_index(recorded, struct range, i).from_ns <= whole.to_ns + PAUSE_MIN_NS; i++)
            whole.to_ns = MAX(whole.to_ns, g_array_index(recorded, struct range, i).to_ns);
        for (struct range part = {0, whole.from_ns}; part.to_ns < whole.to_ns;) {
            part = (struct range){part.to_ns, MIN(step_floor(part.to_ns, NS_PER_MINUTE) + NS_PER_MINUTE, whole.to_ns)};
            g_array_append_val(intervals, part);
        }
    }
    return intervals;
}

/* The rollups that end at a time; NULL if there are none. */
static struct rollup_set *read_minutes_until(const struct store *store, int64_t end_ns) {
    auto_rollup_index struct rollup_index index = rollup_index_read(store);
    struct rollup_set *set = NULL;
    FOR_EACH_ROLLUP_FILE (file, &index, TIER_MINUTE) {
        g_autofree char *name = file->end_ns == end_ns && !set ? rollup_file_name(*file) : NULL;
        if (name)
            rollup_set_read(store, name, end_ns - NS_PER_MINUTE, end_ns, &set);
    }
    return set;
}

static const struct rollup *last_of(const struct rollup_set *set) {
    return set && set->rollups->len ? set->rollups->pdata[set->rollups->len - 1] : NULL;
}

/* Makes one file of the intervals from `first` to before `end`. */
static int sum_intervals(struct store_client *client, const struct range *first, const struct range *end,
                         GError **error) {
    g_autoptr(rollup_builder) builder = NULL;
    int r = rollup_builder_new(client->path, 0, &builder, error);
    if (r != 0)
        return r;
    g_autoptr(rollup_set) earlier = read_minutes_until(builder->store, first->from_ns), minutes = rollup_set_new();
    for (const struct range *interval = first; interval < end; interval++) {
        struct rollup *rollup = NULL;
        r = store_client_ask(client, "compact", 0, error)
                ?: rollup_builder_sum_interval(builder, *interval, last_of(minutes) ?: last_of(earlier), &rollup,
                                               error);
        if (r != 0)
            return r;
        rollup_reduce(rollup, rollup_limits_of_history(builder->store->max_size ?: STORE_DEFAULT_MAX_SIZE), minutes);
        rollup_builder_reset(builder);
    }
    return rollup_tiers_put(client, TIER_MINUTE, minutes, error);
}

static int sum_rings(struct store_client *client, const struct store *store, struct range wanted, int64_t now_ns,
                     GError **error) {
    g_autoptr(GArray) intervals = list_intervals(store, wanted);
    int r = 0;
    for (unsigned first = 0, end = 0; r == 0 && first < intervals->len; first = end) {
        const struct range *all = (const void *)intervals->data;
        int64_t limit_ns = step_floor(all[first].from_ns, FILE_LENGTH_MAX_NS) + FILE_LENGTH_MAX_NS;
        while (end < intervals->len && all[end].to_ns <= limit_ns)
            end++;
        r = sum_intervals(client, all + first, all + end, error)
                ?: rollup_tiers_update(client, store, all[end - 1].to_ns, now_ns, error);
    }
    return r ?: rollup_tiers_update(client, store, wanted.to_ns, now_ns, error);
}

int compact_store(struct store_client *client, int64_t until_ns, GError **error) {
    g_autoptr(store) store = NULL;
    int r = store_open(client->path, &store, error) ?: store_client_ask(client, "compact", 0, error);
    if (r != 0)
        return r;
    int64_t now_ns = clock_read_ns(CLOCK_REALTIME);
    auto_rollup_index struct rollup_index index = rollup_index_read(store);
    struct range wanted = {rollup_tiers_end(&index, TIER_MINUTE, now_ns), until_ns};
    int runs_result = run_files_update(client, wanted.from_ns, error);
    r = sum_rings(client, store, wanted, now_ns, runs_result ? NULL : error);
    return runs_result ?: r;
}
