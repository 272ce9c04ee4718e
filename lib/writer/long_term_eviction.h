/* Which runs and rollups are given up when they exceed their shares of the budget. retention.c holds the lock. */
#pragma once

#include "writer/disk_usage.h"

/* The entry of a run; NULL if it has no file. */
struct usage_entry *run_usage_find(const struct disk_usage *usage, uint32_t run);

/* Deletes a run with all its files. */
void run_usage_remove(struct disk_usage *usage, struct usage_entry *run);

/* What all the kept runs take. */
uint64_t run_usage_kept_bytes(const struct disk_usage *usage);

/* Deletes the bundle of the oldest run that also has a summary and is not kept. False if there is none. */
bool evict_run_detail(struct disk_usage *usage);

/* Makes room for `bytes` more of bundles, and returns whether there is. Runs are thinned to their summaries first. Only
 * with `may_delete_imports` are imports then deleted. Evicts nothing if that would not be enough. */
bool evict_bundles(struct disk_usage *usage, uint64_t bytes, uint64_t cap, bool may_delete_imports);

/* Deletes the oldest runs that are not kept, until `bytes` more of their files and summaries are within `cap`. The
 * newest stays, since the next id comes from it. */
void evict_runs(struct disk_usage *usage, uint64_t bytes, uint64_t cap);

/* Counts a file that has been put in place, instead of any of the same name. */
void rollup_usage_add(struct disk_usage *usage, struct rollup_usage added);

/* Deletes the files that have been packed into others. */
void evict_packed_rollups(struct disk_usage *usage);

/* Deletes a tier's oldest file. False if it has none. */
bool evict_rollups(struct disk_usage *usage, enum rollup_tier tier);
