#include "history/compaction.h"

#include "base/order.h"
#include "history/rollup_builder.h"
#include "history/rollup_tiers.h"
#include "history/run_files.h"
#include "query/plan/plan_sources.h"
#include "rollup/rollup_codec.h"
#include "rollup/rollup_reduce.h"

/* A shorter pause in the recording is a gap within a rollup, and not the end of one. */
#define PAUSE_MIN_NS (2 * NS_PER_S)

/* Bounds the work that a kill wastes. */
#define FILE_LENGTH_MAX_NS (10 * NS_PER_MINUTE)

static int compare_ranges(const void *left, const void *right) {
    return ORDER_OF(((const struct range *)left)->from_ns, ((const struct range *)right)->from_ns);
}

static void add_segments(const GPtrArray *segments, const struct clock_era *era, struct range wanted, GArray *ranges) {
    for (unsigned i = 0; i < segments->len; i++) {
        const struct segment *segment = segments->pdata[i];
        struct range range = {
            MAX(sum_saturated(segment->start_ns, segment->wall_offset_ns), wanted.from_ns),
            MIN(sum_saturated(sum_saturated(segment->end_ns, segment->wall_offset_ns), 1), wanted.to_ns)};
        if (range.from_ns < range.to_ns && clock_era_has(era, segment->generation))
            g_array_append_val(ranges, range);
    }
}

static void add_recorded(const struct store *store, enum ring_kind ring, const struct clock_era *era,
                         struct range wanted, GArray *ranges) {
    g_autoptr(GPtrArray) generations = segment_list_generations(store, ring);
    g_autoptr(GHashTable) summed = g_hash_table_new(g_int64_hash, g_int64_equal);
    /* A generation has ended on all CPUs when the next begins. */
    for (unsigned i = 1; i < generations->len; i++) {
        struct segment *segment = generations->pdata[i - 1], *next = generations->pdata[i];
        if (sum_saturated(segment->end_ns, segment->wall_offset_ns) < wanted.from_ns &&
            sum_saturated(next->end_ns, next->wall_offset_ns) < wanted.from_ns)
            g_hash_table_insert(summed, &segment->generation, segment);
    }
    g_autoptr(idset) shards = store_list_shards(store);
    for (unsigned i = 0; i < shards->count; i++) {
        g_autoptr(GPtrArray) segments = segment_list_except(store, shards->ids[i], ring, summed);
        add_segments(segments, era, wanted, ranges);
    }
}

/* The parts of a range that have raw data, in order, and cut at each whole minute. */
static GArray *list_intervals(const struct store *store, const struct clock_era *era, struct range wanted) {
    g_autoptr(GArray) recorded = g_array_new(FALSE, FALSE, sizeof(struct range));
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
        add_recorded(store, ring, era, wanted, recorded);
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
static struct rollup_set *read_minutes_until(const struct store *store, uint64_t era, int64_t end_ns) {
    auto_rollup_index struct rollup_index index = rollup_index_read_era(store, era);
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
static int sum_intervals(struct store_client *client, const struct store *store, const struct clock_era *era,
                         const struct range *first, const struct range *end, GError **error) {
    g_autoptr(rollup_builder) builder = NULL;
    int r = rollup_builder_new(client->path, 0, &builder, error);
    if (r != 0)
        return r;
    builder->request.era = era;
    builder->request.segment_cache = store->segment_cache;
    g_autoptr(rollup_set) earlier = read_minutes_until(builder->store, era->number, first->from_ns),
                          minutes = rollup_set_new();
    for (const struct range *interval = first; interval < end; interval++) {
        struct rollup *rollup = NULL;
        r = store_client_ask(client, "compact", 0, error)
                ?: rollup_builder_sum_interval(builder, *interval, last_of(minutes) ?: last_of(earlier), &rollup,
                                               error);
        if (r != 0)
            return r;
        rollup_reduce(rollup, rollup_limits_of_history(store_budget(builder->store)), minutes);
        rollup_builder_reset(builder);
    }
    return rollup_tiers_put(client, TIER_MINUTE, era->number, minutes, error);
}

static int64_t summed_until(const struct store *store, struct era_progress progress) {
    auto_rollup_index struct rollup_index index = rollup_index_read_era(store, progress.era);
    return rollup_tiers_end(&index, TIER_MINUTE, progress.now_ns);
}

static int sum_era(struct store_client *client, const struct store *store, const struct clock_era *era,
                   struct era_progress goal, GError **error) {
    g_autoptr(GArray) intervals = list_intervals(store, era, (struct range){summed_until(store, goal), goal.until_ns});
    int r = 0;
    for (unsigned first = 0, end = 0; r == 0 && first < intervals->len; first = end) {
        const struct range *all = (const void *)intervals->data;
        /* The next run may stop this at any moment, so the first file is short. */
        int64_t length_ns = first ? FILE_LENGTH_MAX_NS : NS_PER_MINUTE;
        int64_t limit_ns = step_floor(all[first].from_ns, length_ns) + length_ns;
        while (end < intervals->len && all[end].to_ns <= limit_ns)
            end++;
        r = sum_intervals(client, store, era, all + first, all + end, error)
                ?: rollup_tiers_update(client, store, (struct era_progress){goal.era, all[end - 1].to_ns, goal.now_ns},
                                       error);
    }
    return r ?: rollup_tiers_update(client, store, goal, error);
}

/* The eras from the last one that has rollups. Those before it were finished first. */
static GArray *list_unfinished_eras(const struct store *store) {
    auto_rollup_index struct rollup_index index = rollup_index_read(store);
    auto_ring_indexes struct ring_indexes rings = ring_indexes_read(store, RING_BIT(RING_COUNT) - 1);
    GArray *eras = clock_eras_list(&index, rings.segments);
    unsigned first = eras->len - 1;
    while (first > 0 && !g_array_index(eras, struct clock_era, first).has_rollups)
        first--;
    return g_array_remove_range(eras, 0, first);
}

int compact_store(struct store_client *client, int64_t until_ns, GError **error) {
    g_autoptr(store) store = NULL;
    int r = store_open(client->path, &store, error) ?: store_client_ask(client, "compact", 0, error);
    if (r != 0)
        return r;
    /* All that is to be summed has been flushed. */
    g_autoptr(GHashTable) segment_cache = store->segment_cache = segment_cache_new();
    g_autoptr(GArray) eras = list_unfinished_eras(store);
    const struct clock_era *first = (const void *)eras->data, *last = first + eras->len - 1;
    struct era_progress goal = {last->number, until_ns, clock_read_ns(CLOCK_REALTIME)};
    int runs_result = run_files_update(client, summed_until(store, goal), error);
    for (const struct clock_era *era = first; r == 0 && era <= last; era++)
        r = sum_era(client, store, era, era == last ? goal : (struct era_progress){era->number, FAR_NS, FAR_NS},
                    runs_result ? NULL : error);
    return runs_result ?: r;
}
