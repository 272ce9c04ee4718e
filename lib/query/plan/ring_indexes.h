/* How far back the rings reach. */
#pragma once

#include "query/plan/query_plan.h"

/* The oldest segments of each ring, or NULL for one that is not needed. */
struct ring_indexes {
    GPtrArray *segments[RING_COUNT];
};

#define auto_ring_indexes __attribute__((cleanup(ring_indexes_clear)))

struct ring_indexes ring_indexes_read(const struct store *store, unsigned rings);
void ring_indexes_clear(struct ring_indexes *indexes);

/* Whether the rings still hold the start of a run. `oldest` has the segment_list_generations of each ring that counts.
 */
bool run_is_in_rings(const struct run *run, GPtrArray *const *oldest);
