#include "base/histogram.h"

#include <glib.h>

int64_t histogram_bucket_start(unsigned bucket) {
    unsigned shift = MAX(bucket >> HISTOGRAM_STEP_BITS, 1) - 1;
    return (int64_t)(bucket - (shift << HISTOGRAM_STEP_BITS)) << shift;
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
