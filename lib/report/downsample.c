#include "report/downsample.h"

enum {
    FIRST_GRAIN_NS = 1000,
    GROWTH = 1024
};

static void merge(struct stretch *into, const struct stretch *next, bool is_same_turn) {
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

static bool join_last(struct strip *strip, const struct stretch *next) {
    struct stretch *last = strip->count ? &strip->all[strip->count - 1] : NULL;
    if (!last)
        return false;
    bool is_same_turn = last->who == next->who && last->end_ns == next->start_ns && !last->switches &&
                        !last->is_merged && !next->is_merged;
    if (!is_same_turn && next->end_ns - last->start_ns > strip->grain_ns)
        return false;
    merge(last, next, is_same_turn);
    return true;
}

static void coarsen(struct strip *strip) {
    strip->grain_ns = strip->grain_ns ? 2 * strip->grain_ns : FIRST_GRAIN_NS;
    unsigned count = strip->count;
    strip->count = 0;
    for (unsigned i = 0; i < count; i++)
        if (!join_last(strip, &strip->all[i]))
            strip->all[strip->count++] = strip->all[i];
}

__attribute__((flatten)) void strip_add(struct strip *strip, struct stretch stretch) {
    stretch.lead_ns = stretch.busy_ns;
    if (join_last(strip, &stretch))
        return;
    while (strip->count >= strip->limit)
        coarsen(strip);
    if (strip->count % GROWTH == 0)
        strip->all = g_renew(struct stretch, strip->all, strip->count + GROWTH);
    strip->all[strip->count++] = stretch;
}
