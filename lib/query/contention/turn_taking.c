#include "query/contention/turn_taking.h"

#include <math.h>

#include "base/lower_bound.h"

#define DEFICIT_SHARE 0.4
#define DEFICIT_DEVIATIONS 2.8

static const int64_t distances_ns[] = {6000, 12000, 24000};
#define DISTANCES G_N_ELEMENTS(distances_ns)

static bool is_at_line(const struct line_sample *first, const struct line_sample *later,
                       const struct sample_time *sample) {
    while (later > first && later[-1].time_ns >= sample->time_ns)
        if ((--later)->time_ns == sample->time_ns && later->thread == sample->thread)
            return true;
    return false;
}

bool threads_take_short_turns(const struct candidate_line *candidate) {
    const struct sample_times *times = candidate->all_samples;
    if (!times)
        return false;
    const struct line_sample *first = (const void *)candidate->line_samples[METHOD_TIMER]->data,
                             *end = first + candidate->line_samples[METHOD_TIMER]->len;
    const struct sample_time *all = (const void *)times->list->data;
    struct u128_map at_line = {0};
    for (const struct line_sample *own = first; own < end; own++)
        ++*u128_map_at(&at_line, own->thread, 0);
    double observed[DISTANCES] = {0}, expected[DISTANCES] = {0};
    for (const struct line_sample *own = first; own < end; own++) {
        for (unsigned at = COUNT_LEADING(i, times->list->len, all[i].time_ns < own->time_ns);
             at-- > 0 && own->time_ns - all[at].time_ns <= distances_ns[DISTANCES - 1];) {
            if (all[at].thread == own->thread)
                continue;
            double share =
                (double)u128_map_get(&at_line, all[at].thread, 0) / u128_map_get(&times->counts, all[at].thread, 0);
            for (size_t i = 0; i < DISTANCES; i++) {
                expected[i] += own->time_ns - all[at].time_ns <= distances_ns[i] ? share : 0;
                observed[i] += own->time_ns - all[at].time_ns <= distances_ns[i] && is_at_line(first, own, &all[at]);
            }
        }
    }
    u128_map_clear(&at_line);
    for (size_t i = 0; i < DISTANCES; i++)
        if (observed[i] < DEFICIT_SHARE * expected[i] &&
            expected[i] - observed[i] > DEFICIT_DEVIATIONS * sqrt(expected[i]))
            return true;
    return false;
}
