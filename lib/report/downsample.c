#include "report/downsample.h"

enum {
    FIRST_RESOLUTION_NS = 1000,
    GROWTH = 1024
};

static void merge(struct track_interval *into, const struct track_interval *next, bool is_same_slice) {
    into->lead_ns += into->owner == next->owner ? next->lead_ns : -next->lead_ns;
    into->owner = into->lead_ns < 0 ? next->owner : into->owner;
    into->lead_ns = ABS(into->lead_ns);
    into->start_ns = MIN(into->start_ns, next->start_ns);
    into->end_ns = next->end_ns;
    into->busy_ns += next->busy_ns;
    into->others_ns += next->others_ns;
    into->switches += next->switches;
    into->preemptions += next->preemptions;
    into->is_merged |= next->is_merged || !is_same_slice;
}

static bool join_last(struct downsampler *downsampler, const struct track_interval *next) {
    struct track_interval *last = downsampler->count ? &downsampler->all[downsampler->count - 1] : NULL;
    if (!last)
        return false;
    bool is_same_slice = last->owner == next->owner && last->end_ns == next->start_ns && !last->switches &&
                         !last->is_merged && !next->is_merged;
    if (!is_same_slice && next->end_ns - last->start_ns > downsampler->resolution_ns)
        return false;
    merge(last, next, is_same_slice);
    return true;
}

static void coarsen(struct downsampler *downsampler) {
    downsampler->resolution_ns = downsampler->resolution_ns ? 2 * downsampler->resolution_ns : FIRST_RESOLUTION_NS;
    unsigned count = downsampler->count;
    downsampler->count = 0;
    for (unsigned i = 0; i < count; i++)
        if (!join_last(downsampler, &downsampler->all[i]))
            downsampler->all[downsampler->count++] = downsampler->all[i];
}

__attribute__((flatten)) void downsampler_add(struct downsampler *downsampler, struct track_interval interval) {
    interval.lead_ns = interval.busy_ns;
    if (join_last(downsampler, &interval))
        return;
    while (downsampler->count >= downsampler->limit)
        coarsen(downsampler);
    if (downsampler->count % GROWTH == 0)
        downsampler->all = g_renew(struct track_interval, downsampler->all, downsampler->count + GROWTH);
    downsampler->all[downsampler->count++] = interval;
}
