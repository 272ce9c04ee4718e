#include "store/clock_eras.h"

#include "base/lower_bound.h"

/* Compaction stays this far behind the clock, so a smaller step repeats no time that it has summed. */
#define STEP_MIN_NS NS_PER_S

#define TIME_MAX_NS (INT64_C(1) << 62)

static struct clock_era *era_at(const GArray *eras, unsigned position) {
    return &g_array_index(eras, struct clock_era, position);
}

/* The era that holds a generation. */
static unsigned position_of(const GArray *eras, uint64_t generation) {
    return COUNT_LEADING(i, eras->len, era_at(eras, i)->number <= generation) - 1;
}

/* Divides an era at a generation, unless one begins there. */
static struct clock_era *begin_era(GArray *eras, uint64_t number) {
    unsigned at = position_of(eras, number);
    if (era_at(eras, at)->number != number) {
        struct clock_era era = {number, era_at(eras, at)->end_generation, TIME_MAX_NS};
        era_at(eras, at++)->end_generation = number;
        g_array_insert_val(eras, at, era);
    }
    return era_at(eras, at);
}

static void extend(struct clock_era *era, int64_t start_ns, int64_t end_ns) {
    era->start_ns = MIN(era->start_ns, start_ns);
    era->end_ns = MAX(era->end_ns, end_ns);
}

static int64_t unix_time(const struct segment *segment, int64_t time_ns) {
    int64_t sum;
    return __builtin_add_overflow(time_ns, segment->wall_offset_ns, &sum) ? TIME_MAX_NS : CLAMP(sum, 0, TIME_MAX_NS);
}

static bool is_set_back(const struct clock_era *era, const struct segment *previous, const struct segment *segment) {
    bool is_same_boot = memcmp(&previous->boot, &segment->boot, sizeof segment->boot) == 0;
    return (is_same_boot ? unix_time(previous, segment->start_ns) : era->end_ns) -
               unix_time(segment, segment->start_ns) >
           STEP_MIN_NS;
}

GArray *clock_eras_list(const struct rollup_index *index, GPtrArray *const *generations) {
    GArray *eras = g_array_new(FALSE, FALSE, sizeof(struct clock_era));
    g_array_append_vals(eras, &(struct clock_era){0, UINT64_MAX, TIME_MAX_NS}, 1);
    for (enum rollup_tier tier = 0; tier < TIER_COUNT; tier++) {
        FOR_EACH_ROLLUP_FILE (file, index, tier) {
            struct clock_era *era = begin_era(eras, file->era);
            era->has_rollups = true;
            extend(era, file->start_ns, file->end_ns);
        }
    }

    g_autoptr(GPtrArray) segments = g_ptr_array_new();
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
        if (generations[ring])
            g_ptr_array_extend(segments, generations[ring], NULL, NULL);
    g_ptr_array_sort(segments, segment_compare_generations);
    for (unsigned i = 0; i < segments->len; i++) {
        const struct segment *segment = segments->pdata[i], *previous = i ? segments->pdata[i - 1] : NULL;
        struct clock_era *era = era_at(eras, position_of(eras, segment->generation));
        if (era->end_generation == UINT64_MAX && previous && clock_era_has(era, previous->generation) &&
            is_set_back(era, previous, segment))
            era = begin_era(eras, segment->generation);
        extend(era, unix_time(segment, segment->start_ns), unix_time(segment, segment->end_ns));
    }
    return eras;
}
