#include "report/downsample.h"

enum {
    FIRST_GRAIN_NS = 1000,
    GROWTH = 1024
};

static void merge(struct contiguous_range *into, const struct contiguous_range *next, bool is_same_turn) {
    into->lead_ns += into->who == next->who ? next->lead_ns : -next->lead_ns;
    into->who = into->lead_ns < 0 ? next->who : into->who;
    into->lead_ns = ABS(into->lead_ns);
    into->start_ns = MIN(into->start_ns, next->start_ns);
    into->end_ns = next->end_ns;
    into->busy_ns += next->busy_ns;
    into->others_ns += next->others_ns;
    into->switches += next->switches;
    into->preemptions += next->preemptions;
    into->is_merged |= next->is_merged || !is_same_turn;
}

static bool join_last(struct downsampler *downsampler, const struct contiguous_range *next) {
    struct contiguous_range *last = downsampler->count ? &downsampler->all[downsampler->count - 1] : NULL;
    if (!last)
        return false;
    bool is_same_turn = last->who == next->who && last->end_ns == next->start_ns && !last->switches &&
                        !last->is_merged && !next->is_merged;
    if (!is_same_turn && next->end_ns - last->start_ns > downsampler->grain_ns)
        return false;
    merge(last, next, is_same_turn);
    return true;
}

static void coarsen(struct downsampler *downsampler) {
    downsampler->grain_ns = downsampler->grain_ns ? 2 * downsampler->grain_ns : FIRST_GRAIN_NS;
    unsigned count = downsampler->count;
    downsampler->count = 0;
    for (unsigned i = 0; i < count; i++)
        if (!join_last(downsampler, &downsampler->all[i]))
            downsampler->all[downsampler->count++] = downsampler->all[i];
}

__attribute__((flatten)) void downsampler_add(struct downsampler *downsampler, struct contiguous_range range) {
    range.lead_ns = range.busy_ns;
    if (join_last(downsampler, &range))
        return;
    while (downsampler->count >= downsampler->limit)
        coarsen(downsampler);
    if (downsampler->count % GROWTH == 0)
        downsampler->all = g_renew(struct contiguous_range, downsampler->all, downsampler->count + GROWTH);
    downsampler->all[downsampler->count++] = range;
}
