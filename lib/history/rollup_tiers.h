/* Sums the rollups of each tier into those of the next, and packs small files. The names of the files are the only
 * state, so a step that is cut short is simply taken again. */
#pragma once

#include "history/store_client.h"
#include "rollup/rollup.h"

/* The end of the time that a tier, or a coarser one, has summed up; 0 if there is none. Files from after `now_ns`,
 * which a wrong clock has made, do not count. */
int64_t rollup_tiers_end(const struct rollup_index *index, enum rollup_tier tier, int64_t now_ns);

/* Adds a file with the rollups of a set, which are in order. */
int rollup_tiers_put(struct store_client *client, enum rollup_tier tier, uint64_t era, const struct rollup_set *set,
                     GError **error);

/* The minutes of an era are complete until `until_ns`. Both times are FAR_NS once the era is over. */
struct era_progress {
    uint64_t era;
    int64_t until_ns, now_ns;
};

int rollup_tiers_update(struct store_client *client, const struct store *store, struct era_progress progress,
                        GError **error);
