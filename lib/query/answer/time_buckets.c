#include "query/answer/time_buckets.h"

#include <math.h>

struct time_buckets time_buckets_over(int64_t start_ns, int64_t end_ns, uint32_t count) {
    return (struct time_buckets){start_ns, (end_ns - start_ns) / count + 1, count};
}

void time_buckets_request(struct time_buckets buckets, json_object *request) {
    doc_set_int(request, "cells-start", buckets.start_ns);
    doc_set_int(request, "cell-length", buckets.cell_ns);
    doc_set_int(request, "cell-count", buckets.count);
}

struct time_buckets time_buckets_requested(json_object *request) {
    return (struct time_buckets){doc_int(request, "cells-start"), doc_int(request, "cell-length"),
                                 (uint32_t)doc_int(request, "cell-count")};
}

void spread_add(GArray **spread, const struct time_buckets *buckets, int64_t start_ns, int64_t end_ns) {
    GArray *times = *spread = *spread ?: g_array_new(FALSE, FALSE, sizeof(struct bucket_time));
    struct bucket_time *last = times->len ? &g_array_index(times, struct bucket_time, times->len - 1) : NULL;
    int64_t last_start_ns = last ? buckets->start_ns + last->cell * buckets->cell_ns : 0;
    if (last && start_ns >= last_start_ns && end_ns <= last_start_ns + buckets->cell_ns) {
        last->ns += end_ns - start_ns;
        return;
    }
    for (uint32_t cell = time_buckets_at(buckets, start_ns); start_ns < end_ns; cell++) {
        int64_t until_ns =
            cell + 1 == buckets->count ? end_ns : MIN(end_ns, buckets->start_ns + (cell + 1) * buckets->cell_ns);
        g_array_append_vals(times, &(struct bucket_time){cell, until_ns - start_ns}, 1);
        start_ns = until_ns;
    }
}

void spread_charge(const GArray *spread, double share, json_object *row) {
    for (unsigned i = 0; spread && i < spread->len; i++) {
        json_object *list = doc_get(row, "by_cell") ?: doc_add_list(row, "by_cell");
        struct bucket_time time = g_array_index(spread, struct bucket_time, i);
        int64_t ns = json_object_get_int64(doc_at(list, time.cell)) + llround((double)time.ns * share);
        json_object_array_put_idx(list, time.cell, json_object_new_int64(ns));
    }
}
