#include "base/sparse_histogram.h"

static struct histogram *make_dense(struct sparse_histogram *sparse) {
    if (sparse->dense)
        return sparse->dense;
    struct histogram *dense = g_new0(struct histogram, 1);
    sparse_histogram_merge_into(sparse, dense);
    return sparse->dense = dense;
}

void sparse_histogram_add_bucket(struct sparse_histogram *sparse, unsigned bucket, int64_t max) {
    if (sparse->dense || sparse->count == SPARSE_VALUES_MAX) {
        sparse_histogram_merge_into(&(struct sparse_histogram){.max = max, .count = 1, .buckets = {(uint16_t)bucket}},
                                    make_dense(sparse));
        return;
    }
    sparse->buckets[sparse->count++] = (uint16_t)bucket;
    sparse->max = MAX(sparse->max, max);
}

void sparse_histogram_merge(struct sparse_histogram *into, const struct sparse_histogram *from) {
    if (from->dense || into->dense || into->count + from->count > SPARSE_VALUES_MAX)
        sparse_histogram_merge_into(from, make_dense(into));
    else
        for (unsigned i = 0; i < from->count; i++)
            sparse_histogram_add_bucket(into, from->buckets[i], from->max);
}

void sparse_histogram_merge_into(const struct sparse_histogram *sparse, struct histogram *into) {
    if (sparse->dense) {
        histogram_merge(into, sparse->dense);
        return;
    }
    for (unsigned i = 0; i < sparse->count; i++)
        into->buckets[sparse->buckets[i]]++;
    into->count += sparse->count;
    into->max = MAX(into->max, sparse->max);
}

void sparse_histogram_clear(struct sparse_histogram *sparse) {
    g_free(sparse->dense);
    *sparse = (struct sparse_histogram){0};
}

int64_t sparse_histogram_percentile(const struct sparse_histogram *sparse, double share) {
    struct histogram histogram = {0};
    sparse_histogram_merge_into(sparse, &histogram);
    return !histogram.count ? -1 : share >= 1 ? histogram.max : histogram_percentile(&histogram, share);
}
