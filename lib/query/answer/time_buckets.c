#include "query/answer/time_buckets.h"

#include <math.h>

struct time_buckets time_buckets_over(int64_t start_ns, int64_t end_ns, uint32_t count) {
    return (struct time_buckets){start_ns, (end_ns - start_ns) / count + 1, count};
}

void time_buckets_add_interval(GArray **intervals, const struct time_buckets *buckets, int64_t start_ns,
                               int64_t end_ns) {
    GArray *times = *intervals = *intervals ?: g_array_new(FALSE, FALSE, sizeof(struct bucket_time));
    struct bucket_time *last = times->len ? &g_array_index(times, struct bucket_time, times->len - 1) : NULL;
    int64_t last_start_ns = last ? buckets->start_ns + last->bucket * buckets->bucket_ns : 0;
    if (last && start_ns >= last_start_ns && end_ns <= last_start_ns + buckets->bucket_ns) {
        last->ns += end_ns - start_ns;
        return;
    }
    for (uint32_t bucket = time_buckets_at(buckets, start_ns); start_ns < end_ns; bucket++) {
        int64_t until_ns =
            bucket + 1 == buckets->count ? end_ns : MIN(end_ns, buckets->start_ns + (bucket + 1) * buckets->bucket_ns);
        g_array_append_vals(times, &(struct bucket_time){bucket, until_ns - start_ns}, 1);
        start_ns = until_ns;
    }
}

void time_buckets_sum(const GArray *intervals, double share, GArray **times) {
    for (unsigned i = 0; intervals && i < intervals->len; i++) {
        struct bucket_time time = g_array_index(intervals, struct bucket_time, i);
        *times = *times ?: g_array_new(FALSE, FALSE, sizeof(int64_t));
        while ((*times)->len <= time.bucket)
            g_array_append_vals(*times, &(int64_t){-1}, 1);
        int64_t *sum = &g_array_index(*times, int64_t, time.bucket);
        *sum = MAX(*sum, 0) + llround((double)time.ns * share);
    }
}

void row_set_bucket_times(json_object *row, const GArray *times) {
    json_object *list = times ? doc_add_list(row, "by_cell") : NULL;
    for (unsigned i = 0; times && i < times->len; i++) {
        int64_t ns = g_array_index(times, int64_t, i);
        json_object_array_add(list, ns < 0 ? NULL : json_object_new_int64(ns));
    }
}
