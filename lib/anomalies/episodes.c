#include "anomalies/episodes.h"

#include <math.h>
#include <stdlib.h>

#include "base/order.h"

#define DEVIATIONS 6
#define DEVIATION_PER_MAD 1.4826
#define SHARE_OF_NORM 0.1
#define SHARE_OF_BUCKET 0.01
#define BUCKET_EXCESS_MIN_NS 2e8

enum {
    NORM_BUCKETS = 60,
    OWN_BUCKETS = 4, /* after an early bucket, these are no part of its norm */
    ROUTINE_COUNT = 4
};

struct norm {
    double median, threshold; /* the latter is an excess over the median */
};

static int compare_doubles(const void *left, const void *right) {
    return ORDER_OF(*(const double *)left, *(const double *)right);
}

static double least_excess(const struct bucket_series *series) {
    return MAX(BUCKET_EXCESS_MIN_NS, SHARE_OF_BUCKET * series->bucket_ns);
}

/* From the usual buckets before one, or near the start from those after it too. False if there are too few. */
static bool find_norm(const struct bucket_series *series, const bool *is_usual, unsigned bucket,
                      struct norm *ret_norm) {
    double values[NORM_BUCKETS];
    unsigned count = 0;
    for (unsigned i = bucket; i-- > 0 && count < NORM_BUCKETS;)
        if (is_usual[i])
            values[count++] = (double)series->ns[i];
    for (unsigned i = bucket + OWN_BUCKETS, wanted = count < NORM_BUCKETS_MIN ? 2 * NORM_BUCKETS_MIN : 0;
         i < series->count && count < wanted; i++)
        if (is_usual[i])
            values[count++] = (double)series->ns[i];
    if (count < NORM_BUCKETS_MIN)
        return false;
    qsort(values, count, sizeof *values, compare_doubles);
    double median = values[count / 2], highest = values[count - 1];
    for (unsigned i = 0; i < count; i++)
        values[i] = fabs(values[i] - median);
    qsort(values, count, sizeof *values, compare_doubles);
    double deviation =
        MAX(DEVIATION_PER_MAD * values[count / 2], sqrt(MAX(median, series->quantum_ns) * series->quantum_ns));
    double threshold = MAX(DEVIATIONS * deviation, MAX(SHARE_OF_NORM * median, least_excess(series)));
    *ret_norm = (struct norm){median, MAX(threshold, 1.5 * (highest - median))};
    return true;
}

static bool is_raised(const struct bucket_series *series, unsigned bucket, struct norm norm) {
    return series->is_known[bucket] && (double)series->ns[bucket] > norm.median + norm.threshold / 2;
}

/* It may have begun within the bucket before. After NORM_BUCKETS, a rise is the new norm. */
static struct episode extend(const struct bucket_series *series, const bool *is_usual, unsigned bucket,
                             struct norm norm) {
    struct episode episode = {bucket, bucket + 1};
    while (episode.end < MIN(series->count, bucket + NORM_BUCKETS) && is_raised(series, episode.end, norm))
        episode.end++;
    episode.first -= bucket > 0 && is_usual[bucket - 1] && is_raised(series, bucket - 1, norm);
    for (unsigned i = episode.first; i < episode.end; i++) {
        episode.usual_ns += norm.median;
        episode.excess_ns += (double)series->ns[i] - norm.median;
    }
    return episode;
}

/* What happens again and again, as a job of cron does, is part of the norm. */
static void remove_routine(GArray *episodes) {
    g_autoptr(GArray) all = g_array_copy(episodes);
    for (unsigned i = all->len; i-- > 0;) {
        unsigned alike = 0;
        for (unsigned j = 0; j < all->len; j++)
            alike +=
                g_array_index(all, struct episode, j).excess_ns >= g_array_index(all, struct episode, i).excess_ns / 2;
        if (alike >= ROUTINE_COUNT)
            g_array_remove_index(episodes, i);
    }
}

GArray *episodes_find(struct bucket_series series) {
    GArray *episodes = g_array_new(FALSE, FALSE, sizeof(struct episode));
    g_autofree bool *is_usual = g_memdup2(series.is_known, series.count * sizeof *is_usual);
    double lowest = INFINITY;
    for (unsigned i = 0; i < series.count; i++)
        lowest = series.is_known[i] ? MIN(lowest, (double)series.ns[i]) : lowest;
    for (unsigned i = 0; i < series.count; i++) {
        struct norm norm;
        if (!series.is_known[i] || (double)series.ns[i] < lowest + least_excess(&series) ||
            !find_norm(&series, is_usual, i, &norm) || (double)series.ns[i] <= norm.median + norm.threshold)
            continue;
        struct episode episode = extend(&series, is_usual, i, norm);
        if (episode.excess_ns >= EPISODE_MIN_NS)
            g_array_append_val(episodes, episode);
        for (unsigned j = episode.first; j < episode.end && episode.end - i < NORM_BUCKETS; j++)
            is_usual[j] = false;
        i = episode.end - 1;
    }
    remove_routine(episodes);
    return episodes;
}
