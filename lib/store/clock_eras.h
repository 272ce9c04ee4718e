/* A new era begins whenever the wall clock is set back by over a second. Unix time repeats between eras but not within
 * one, so each has rollups of its own. */
#pragma once

#include "store/rollup_files.h"
#include "store/segment.h"

struct clock_era {
    uint64_t number;          /* its first generation of raw data; 0 for a store's first era */
    uint64_t end_generation;  /* the next era's number, or UINT64_MAX */
    int64_t start_ns, end_ns; /* the Unix time of its rollups and raw data; the start is the later if it has none */
    bool has_rollups;
};

/* Returns at least one era, oldest first. `generations` has the segment_list_generations of each ring, or NULL. */
GArray *clock_eras_list(const struct rollup_index *index, GPtrArray *const *generations);

static inline bool clock_era_has(const struct clock_era *era, uint64_t generation) {
    return generation >= era->number && generation < era->end_generation;
}
