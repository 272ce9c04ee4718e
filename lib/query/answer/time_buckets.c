#include "query/answer/time_buckets.h"

#include <math.h>

struct cells cells_over(int64_t start_ns, int64_t end_ns, uint32_t count) {
    return (struct cells){start_ns, (end_ns - start_ns) / count + 1, count};
}

void cells_request(struct cells cells, json_object *request) {
    doc_set_int(request, "cells-start", cells.start_ns);
    doc_set_int(request, "cell-length", cells.cell_ns);
    doc_set_int(request, "cell-count", cells.count);
}

struct cells cells_requested(json_object *request) {
    return (struct cells){doc_int(request, "cells-start"), doc_int(request, "cell-length"),
                          (uint32_t)doc_int(request, "cell-count")};
}

void spread_add(GArray **spread, const struct cells *cells, int64_t start_ns, int64_t end_ns) {
    GArray *times = *spread = *spread ?: g_array_new(FALSE, FALSE, sizeof(struct cell_time));
    struct cell_time *last = times->len ? &g_array_index(times, struct cell_time, times->len - 1) : NULL;
    int64_t last_start_ns = last ? cells->start_ns + last->cell * cells->cell_ns : 0;
    if (last && start_ns >= last_start_ns && end_ns <= last_start_ns + cells->cell_ns) {
        last->ns += end_ns - start_ns;
        return;
    }
    for (uint32_t cell = cells_at(cells, start_ns); start_ns < end_ns; cell++) {
        int64_t until_ns =
            cell + 1 == cells->count ? end_ns : MIN(end_ns, cells->start_ns + (cell + 1) * cells->cell_ns);
        g_array_append_vals(times, &(struct cell_time){cell, until_ns - start_ns}, 1);
        start_ns = until_ns;
    }
}

void spread_charge(const GArray *spread, double share, json_object *row) {
    for (unsigned i = 0; spread && i < spread->len; i++) {
        json_object *list = doc_get(row, "by_cell") ?: doc_add_list(row, "by_cell");
        struct cell_time time = g_array_index(spread, struct cell_time, i);
        int64_t ns = json_object_get_int64(doc_at(list, time.cell)) + llround((double)time.ns * share);
        json_object_array_put_idx(list, time.cell, json_object_new_int64(ns));
    }
}
