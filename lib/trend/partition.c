#include "trend/partition.h"

#include <math.h>

#include "base/order.h"

/* The least distance between the levels that are tried, in standard deviations. */
#define LEVEL_SPACING 0.1

/* The cheapest partition of the values so far, among those whose last stretch has this level. */
struct path {
    struct stretch last;
    double cost;
};

static int compare_paths(const void *left, const void *right) {
    return ORDER_OF(((const struct path *)left)->last.level, ((const struct path *)right)->last.level);
}

/* The levels to try are the values themselves. Returns their number. */
static unsigned start_paths(const double *values, unsigned count, double spread, struct path *paths) {
    for (unsigned i = 0; i < count; i++)
        paths[i] = (struct path){{0, values[i]}};
    qsort(paths, count, sizeof *paths, compare_paths);
    unsigned kept = 1;
    for (unsigned i = 1; i < count; i++)
        if (paths[i].last.level - paths[kept - 1].last.level >= LEVEL_SPACING * spread)
            paths[kept++] = paths[i];
    return kept;
}

/* Viterbi's algorithm. */
double partition_find(const double *values, unsigned count, double spread, GArray *stretches) {
    g_assert(count > 0);
    g_autofree struct path *paths = g_new0(struct path, count), *cheapest = g_new0(struct path, count + 1);
    unsigned path_count = start_paths(values, count, spread, paths);
    for (unsigned i = 0; i < count; i++) {
        cheapest[i + 1] = (struct path){{0, values[i]}, INFINITY};
        for (struct path *path = paths; path < paths + path_count; path++) {
            if (cheapest[i].cost + PARTITION_CUT_COST < path->cost)
                *path = (struct path){{i, path->last.level}, cheapest[i].cost + PARTITION_CUT_COST};
            double distance = (values[i] - path->last.level) / spread;
            path->cost += fmin(distance * distance, PARTITION_OUTLIER_COST);
            if (path->cost < cheapest[i + 1].cost)
                cheapest[i + 1] = *path;
        }
    }
    for (unsigned end = count; end > 0; end = cheapest[end].last.from)
        g_array_prepend_val(stretches, cheapest[end].last);
    return cheapest[count].cost;
}
