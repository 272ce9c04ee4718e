#include "base/histogram.h"

#include <glib.h>

int64_t histogram_bucket_start(unsigned bucket) {
    unsigned shift = MAX(bucket >> HISTOGRAM_STEP_BITS, 1) - 1;
    return (int64_t)(bucket - (shift << HISTOGRAM_STEP_BITS)) << shift;
}

void histogram_add_span(struct histogram *histogram, uint64_t span, uint64_t count) {
    uint64_t first = span % HISTOGRAM_SPAN_STRIDE, width = span / HISTOGRAM_SPAN_STRIDE + 1;
    if (first + width > HISTOGRAM_BUCKETS || count > INT64_MAX || histogram->count + count > INT64_MAX)
        return;
    for (uint64_t i = 0; i < width; i++)
        histogram->buckets[first + i] +=
            histogram_count_in_part(count, i + 1, width) - histogram_count_in_part(count, i, width);
    histogram->count += count;
}

int64_t histogram_percentile(const struct histogram *histogram, double share) {
    uint64_t below = 0;
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++) {
        below += histogram->buckets[i];
        if (below && (double)below >= share * (double)histogram->count)
            return MIN((histogram_bucket_start(i) + histogram_bucket_start(i + 1) - 1) / 2, histogram->max);
    }
    return histogram->max;
}
