/* The user call chains that a recording holds apart from their samples. */
#pragma once

#include "base/u128_map.h"
#include "perf/record.h"

/* All zeros is empty. */
struct deferred_chains {
    struct u128_map offsets; /* by cookie: the index in `words` of a chain's first address, after its length */
    struct bytes words, joined;
};

/* Past a limit on memory, chains are dropped, and their samples' stacks are cut short. */
void deferred_chains_add(struct deferred_chains *chains, const struct perf_record *record);

/* Completes a sample's chain, if it was deferred. The result lasts until the next call. */
void deferred_chains_join(struct deferred_chains *chains, struct perf_record *record);

void deferred_chains_clear(struct deferred_chains *chains);
