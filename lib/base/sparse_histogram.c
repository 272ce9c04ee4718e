#include "base/sparse_histogram.h"

#include "base/lower_bound.h"

struct span_count {
    uint64_t span, count;
};

static uint32_t *dense_of(struct sparse_histogram *sparse) {
    return sparse->dense = sparse->dense ?: g_new0(uint32_t, HISTOGRAM_BUCKETS);
}

void sparse_histogram_add_bucket(struct sparse_histogram *sparse, unsigned bucket) {
    if (sparse->count == SPARSE_VALUES_MAX)
        dense_of(sparse)[bucket]++;
    else
        sparse->buckets[sparse->count++] = (uint16_t)bucket;
}

void sparse_histogram_add_span(struct sparse_histogram *sparse, uint64_t span, uint64_t count) {
    GArray *all = sparse->summed = sparse->summed ?: g_array_new(FALSE, FALSE, sizeof(struct span_count));
    unsigned at = COUNT_LEADING(i, all->len, g_array_index(all, struct span_count, i).span < span);
    if (at == all->len || g_array_index(all, struct span_count, at).span != span)
        g_array_insert_vals(all, at, &(struct span_count){span}, 1);
    g_array_index(all, struct span_count, at).count += count;
}

void sparse_histogram_merge(struct sparse_histogram *into, const struct sparse_histogram *from) {
    uint32_t *dense = from->dense ? dense_of(into) : NULL;
    for (unsigned i = 0; dense && i < HISTOGRAM_BUCKETS; i++)
        dense[i] += from->dense[i];
    for (unsigned i = 0; i < from->count; i++)
        sparse_histogram_add_bucket(into, from->buckets[i]);
    for (unsigned i = 0; from->summed && i < from->summed->len; i++) {
        struct span_count summed = g_array_index(from->summed, struct span_count, i);
        sparse_histogram_add_span(into, summed.span, summed.count);
    }
    into->max = MAX(into->max, from->max);
}

static void add_to(struct histogram *into, uint64_t bucket, uint64_t count) {
    into->buckets[bucket] += count;
    into->count += count;
}

void sparse_histogram_merge_into(const struct sparse_histogram *sparse, struct histogram *into) {
    for (unsigned i = 0; sparse->dense && i < HISTOGRAM_BUCKETS; i++)
        add_to(into, i, sparse->dense[i]);
    for (unsigned i = 0; i < sparse->count; i++)
        add_to(into, sparse->buckets[i], 1);
    for (unsigned i = 0; sparse->summed && i < sparse->summed->len; i++) {
        struct span_count summed = g_array_index(sparse->summed, struct span_count, i);
        histogram_add_span(into, summed.span, summed.count);
    }
    into->max = MAX(into->max, sparse->max);
}

void sparse_histogram_clear(struct sparse_histogram *sparse) {
    g_free(sparse->dense);
    g_clear_pointer(&sparse->summed, g_array_unref);
    *sparse = (struct sparse_histogram){0};
}

int64_t sparse_histogram_percentile(const struct sparse_histogram *sparse, double share) {
    struct histogram histogram = {0};
    sparse_histogram_merge_into(sparse, &histogram);
    return !histogram.count ? -1 : share >= 1 ? histogram.max : histogram_percentile(&histogram, share);
}
