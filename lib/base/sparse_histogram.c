#include "base/sparse_histogram.h"

static struct histogram *enlarge(struct tally *tally) {
    if (tally->many)
        return tally->many;
    struct histogram *many = g_new0(struct histogram, 1);
    tally_pour(tally, many);
    return tally->many = many;
}

void tally_add_bucket(struct tally *tally, unsigned bucket, int64_t max) {
    if (tally->many || tally->count == TALLY_FEW) {
        tally_pour(&(struct tally){.max = max, .count = 1, .buckets = {(uint16_t)bucket}}, enlarge(tally));
        return;
    }
    tally->buckets[tally->count++] = (uint16_t)bucket;
    tally->max = MAX(tally->max, max);
}

void tally_merge(struct tally *into, const struct tally *from) {
    if (from->many || into->many || into->count + from->count > TALLY_FEW)
        tally_pour(from, enlarge(into));
    else
        for (unsigned i = 0; i < from->count; i++)
            tally_add_bucket(into, from->buckets[i], from->max);
}

void tally_pour(const struct tally *tally, struct histogram *into) {
    if (tally->many) {
        histogram_merge(into, tally->many);
        return;
    }
    for (unsigned i = 0; i < tally->count; i++)
        into->buckets[tally->buckets[i]]++;
    into->count += tally->count;
    into->max = MAX(into->max, tally->max);
}

void tally_clear(struct tally *tally) {
    g_free(tally->many);
    *tally = (struct tally){0};
}
