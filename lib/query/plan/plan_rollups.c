#include "query/plan/plan_rollups.h"

#include "base/clock.h"
#include "base/lower_bound.h"
#include "base/units.h"
#include "query/plan/ring_indexes.h"
#include "query/plan/time_mapping.h"

/* Less raw data than this is read in well under a second, and has more detail than its rollups. */
#define RAW_PREFERRED_BYTES (32 * MIB)

/* The rings begin at slightly different moments. */
#define START_SLACK_NS NS_PER_S

/* Moves a time that lies inside a rollup to its start or its end, in the finest tier that reaches it. */
static int64_t round_to_rollup(const struct rollup_index *index, int64_t time_ns, bool upwards) {
    for (enum rollup_tier tier = 0; tier < TIER_COUNT; tier++) {
        bool follows_file = false;
        FOR_EACH_ROLLUP_FILE (file, index, tier) {
            if (time_ns == file->start_ns || time_ns == file->end_ns || (follows_file && time_ns < file->start_ns))
                return time_ns;
            if (file->start_ns < time_ns && time_ns < file->end_ns)
                return upwards ? MIN(step_ceil(time_ns, rollup_step_ns(tier)), file->end_ns)
                               : MAX(step_floor(time_ns, rollup_step_ns(tier)), file->start_ns);
            follows_file |= file->end_ns < time_ns;
        }
    }
    return time_ns;
}

static int64_t start_of_tier(const struct rollup_index *index, enum rollup_tier tier) {
    return index->files[tier]->len ? g_array_index(index->files[tier], struct rollup_file, 0).start_ns : FAR_NS;
}

/* Adds the rollups of a tier that lie wholly in a range, and finer ones for the rest of it. */
static void cover(struct query_plan *plan, const struct rollup_index *index, enum rollup_tier tier, int64_t step_max_ns,
                  struct range range) {
    int64_t step_ns = rollup_step_ns(tier), until_ns = range.to_ns;
    if (tier > 0 && step_max_ns && step_ns > step_max_ns)
        until_ns = start_of_tier(index, tier - 1) <= MAX(range.from_ns, start_of_tier(index, tier))
                       ? range.from_ns
                       : MIN(until_ns, step_ceil(start_of_tier(index, tier - 1), step_ns));
    FOR_EACH_ROLLUP_FILE (file, index, tier) {
        struct rollup_range part = {
            *file, range.from_ns <= file->start_ns ? file->start_ns : step_ceil(range.from_ns, step_ns),
            until_ns >= file->end_ns ? file->end_ns : step_floor(until_ns, step_ns)};
        if (part.from_ns >= part.to_ns)
            continue;
        if (tier > 0)
            cover(plan, index, tier - 1, step_max_ns, (struct range){range.from_ns, part.from_ns});
        g_array_append_val(plan->rollup_ranges, part);
        range.from_ns = part.to_ns;
    }
    if (tier > 0 && range.from_ns < range.to_ns)
        cover(plan, index, tier - 1, step_max_ns, range);
}

/* The raw data that a plan could read instead. */
struct raw_extent {
    int64_t start_ns; /* from which all its rings have data */
    double bytes;     /* about how much lies in a range, on one CPU */
};

static struct raw_extent measure_raw(const struct ring_indexes *indexes, const struct clock_era *era,
                                     struct range range) {
    struct raw_extent raw = {0};
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++) {
        const GPtrArray *segments = indexes->segments[ring];
        int64_t oldest_ns = segments ? FAR_NS : 0;
        for (unsigned i = 0; segments && i < segments->len; i++) {
            const struct segment *segment = segments->pdata[i];
            if (!clock_era_has(era, segment->generation))
                continue;
            double start = (double)segment->start_ns + (double)segment->wall_offset_ns,
                   length = (double)segment->end_ns - (double)segment->start_ns + 1;
            double part = MIN(start + length, (double)range.to_ns) - MAX(start, (double)range.from_ns);
            raw.bytes += MAX(part, 0) / length * (double)segment->size;
            oldest_ns = MIN(oldest_ns, (int64_t)CLAMP(start, 0, (double)FAR_NS));
        }
        raw.start_ns = MAX(raw.start_ns, oldest_ns);
    }
    return raw;
}

static struct range extent_of(const struct rollup_index *index) {
    struct range all = {FAR_NS, 0};
    for (enum rollup_tier tier = 0; tier < TIER_COUNT; tier++)
        FOR_EACH_ROLLUP_FILE (file, index, tier)
            all = (struct range){MIN(all.from_ns, file->start_ns), MAX(all.to_ns, file->end_ns)};
    return all;
}

/* Adds the rollups of one era to the plan. */
static void choose_in_era(struct query_plan *plan, struct rollup_needs needs, const struct rollup_index *index,
                          const struct ring_indexes *rings, const struct clock_era *era) {
    struct range all = extent_of(index);
    struct range wanted = {MAX(plan->selection.since_ns, all.from_ns), MIN(plan->selection.until_ns, all.to_ns)};
    if (wanted.from_ns >= wanted.to_ns)
        return;
    struct raw_extent raw = measure_raw(rings, era, wanted);
    g_autoptr(idset) shards = store_list_shards(plan->store);
    bool has_raw_start = raw.start_ns <= wanted.from_ns + START_SLACK_NS;
    if (has_raw_start && (needs.lacking || needs.prefers_raw || raw.bytes * shards->count < RAW_PREFERRED_BYTES))
        return;
    if (needs.lacking) {
        answer_note(plan->answer, "older data is only in rollups, which cannot answer %s", needs.lacking);
        return;
    }

    /* An edge is read from the raw data if that still exists, and is else widened to a whole rollup. */
    if (needs.prefers_raw && raw.start_ns < wanted.to_ns)
        wanted.to_ns = MIN(wanted.to_ns, round_to_rollup(index, raw.start_ns, true));
    int64_t inner_end_ns = round_to_rollup(index, wanted.to_ns, false);
    struct range range = {round_to_rollup(index, wanted.from_ns, has_raw_start),
                          raw.start_ns <= inner_end_ns + START_SLACK_NS ? inner_end_ns
                                                                        : round_to_rollup(index, wanted.to_ns, true)};
    cover(plan, index, TIER_COUNT - 1, needs.step_max_ns, range);
}

/* Places the eras on the time axis, and leaves out the same ones as time_mapping.c does of raw data. */
static void place_eras(struct query_plan *plan, const GArray *eras) {
    const struct selection *selection = &plan->selection;
    struct era_range *all = (void *)g_array_set_size(plan->era_ranges, eras->len)->data;
    bool has_passed = false;
    for (unsigned i = eras->len; i-- > 0;) {
        struct clock_era era = g_array_index(eras, struct clock_era, i);
        bool overlaps = era.start_ns <= MIN(era.end_ns, selection->until_ns) && era.end_ns > selection->since_ns;
        all[i] = (struct era_range){era, overlaps && !has_passed, {FAR_NS, FAR_NS}};
        if (overlaps && has_passed)
            answer_note(plan->answer, NOTE_CLOCK_SUPERSEDED);
        has_passed |=
            selection->until_ns == INT64_MAX && era.start_ns <= selection->since_ns && (overlaps || i + 1 == eras->len);
    }
    for (struct era_range *range = all, *previous = NULL; range < all + eras->len; range++) {
        if (range->is_selected && previous)
            range->shift_ns =
                CLAMP(previous->era.end_ns - range->era.start_ns + previous->shift_ns, 0, FAR_NS - range->era.end_ns);
        previous = range->is_selected ? range : previous;
    }
}

/* Takes the plan's rollup ranges from position `first` on as those of an era. */
static void assign_to_era(struct query_plan *plan, unsigned first, struct era_range *era) {
    struct rollup_range *all = (void *)plan->rollup_ranges->data;
    unsigned end = plan->rollup_ranges->len;
    for (unsigned i = first; i < end; i++)
        all[i].shift_ns = era->shift_ns;
    era->rolled_up = (struct range){all[first].from_ns, all[end - 1].to_ns};
    plan->rolled_up = (struct range){all[0].from_ns + all[0].shift_ns, era->rolled_up.to_ns + era->shift_ns};
    plan->start_ns = plan->rolled_up.from_ns;
    plan->end_ns = plan->rolled_up.to_ns;
    plan->is_widened |=
        era->rolled_up.from_ns < plan->selection.since_ns || era->rolled_up.to_ns > plan->selection.until_ns;
    if (era->shift_ns > NS_PER_S)
        answer_note(plan->answer, NOTE_CLOCK_SET_BACK);
}

void plan_choose_rollups(struct query_plan *plan, struct rollup_needs needs) {
    auto_rollup_index struct rollup_index index = rollup_index_read(plan->store);
    struct range all = extent_of(&index);
    if (MAX(plan->selection.since_ns, all.from_ns) >= MIN(plan->selection.until_ns, all.to_ns))
        return;
    auto_ring_indexes struct ring_indexes rings = ring_indexes_read(plan->store, needs.rings ?: plan->rings);
    g_autoptr(GArray) eras = clock_eras_list(&index, rings.segments);
    place_eras(plan, eras);
    for (unsigned i = 0; i < eras->len; i++) {
        struct era_range *era = &g_array_index(plan->era_ranges, struct era_range, i);
        auto_rollup_index struct rollup_index own = rollup_index_of_era(&index, era->era.number);
        unsigned first = plan->rollup_ranges->len;
        if (era->is_selected)
            choose_in_era(plan, needs, &own, &rings, &era->era);
        if (plan->rollup_ranges->len > first)
            assign_to_era(plan, first, era);
    }
    plan->history_start_ns = all.from_ns;
}
