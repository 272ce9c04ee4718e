#include "rollup/latency_rows.h"

#include <math.h>
#include <stdlib.h>

#include "base/histogram.h"
#include "base/order.h"

/* The error in rank that is allowed, as a share of the values above. Beyond the 99th percentile, which is the highest
 * that a query gives, it shrinks no further. */
#define RANK_ERROR 0.04
#define TAIL_MIN 0.01

/* below[i] is the number of values in the buckets before i. */
struct distribution {
    uint64_t below[HISTOGRAM_BUCKETS + 1];
};

/* Whether one row can stand for the buckets from `first` to before `end`. The histogram's own 50th, 90th and 99th
 * percentiles must stay in their buckets. */
static bool is_even(const struct distribution *all, unsigned first, unsigned end) {
    static const double percentiles[] = {0.5, 0.9, 0.99};
    const uint64_t *below = all->below;
    double total = (double)below[HISTOGRAM_BUCKETS];
    for (unsigned i = first + 1; i < end; i++) {
        uint64_t fitted = below[first] + histogram_count_in_part(below[end] - below[first], i - first, end - first);
        double error = fabs((double)fitted - (double)below[i]);
        if (error > RANK_ERROR * CLAMP(total - (double)below[i], TAIL_MIN * total, total / 2) &&
            (fitted < below[i - 1] || fitted > below[i + 1]))
            return false;
        for (size_t j = 0; j < G_N_ELEMENTS(percentiles); j++)
            if (((double)fitted >= percentiles[j] * total) != ((double)below[i] >= percentiles[j] * total))
                return false;
    }
    return true;
}

static void add_rows(const uint64_t *counts, struct rollup_latency row, struct rollup *into) {
    struct distribution all = {0};
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        all.below[i + 1] = all.below[i] + counts[i];
    for (unsigned first = 0, end = 1; first < HISTOGRAM_BUCKETS; first = end++) {
        if (!counts[first])
            continue;
        for (unsigned last = end; last < HISTOGRAM_BUCKETS; last++) {
            if (counts[last] && !is_even(&all, first, last + 1))
                break;
            end = counts[last] ? last + 1 : end;
        }
        row.span = first + (end - first - 1) * HISTOGRAM_SPAN_STRIDE;
        row.count = (int64_t)(all.below[end] - all.below[first]);
        ROLLUP_ADD(into, &row);
    }
}

static int compare_histograms(const void *left, const void *right) {
    const struct rollup_latency *a = left, *b = right;
    return ORDER_OF(a->task, b->task) ?: ORDER_OF(a->cpu, b->cpu) ?: ORDER_OF(a->is_slice, b->is_slice);
}

void latency_rows_reduce(const struct rollup *from, struct rollup *into) {
    unsigned length = table_length(&from->tables[TABLE_LATENCIES], TABLE_LATENCIES);
    if (!length)
        return;
    g_autofree struct rollup_latency *all = g_memdup2(from->tables[TABLE_LATENCIES].cells->data, length * sizeof *all);
    qsort(all, length, sizeof *all, compare_histograms);
    for (const struct rollup_latency *first = all, *next = all; first < all + length; first = next) {
        struct histogram histogram = {0};
        for (; next < all + length && compare_histograms(first, next) == 0; next++)
            histogram_add_span(&histogram, (uint64_t)next->span, (uint64_t)next->count);
        add_rows(histogram.buckets, *first, into);
    }
}
