/* The byte budget. Every write is charged here first, and the oldest data is evicted to make room, so that the store
 * never exceeds its budget. A ring is evicted a generation at a time, on all CPUs together. Thread-safe. */
#pragma once

#include "store/derived_file.h"
#include "store/object.h"
#include "store/store.h"

/* The percentage of the budget that the bundles of runs may take, and also all that belongs to kept runs. */
enum {
    RETENTION_BUNDLES_CAP = 25
};

struct retention;

/* Scans a locked store, which must outlive the result. Deletes only half-written files. */
struct retention *retention_new(const struct store *store);
void retention_free(struct retention *retention);

const struct store *retention_store(const struct retention *retention);

/* The smallest budget that works for this number of shards. */
uint64_t retention_min_size(unsigned shards);

/* Sets the budget, and deletes what is over it. */
void retention_set_max_size(struct retention *retention, uint64_t max_size);

/* Makes a CPU's shard. */
int retention_add_shard(struct retention *retention, uint32_t cpu);

/* Closes the ring's current generation, which can then be deleted, and returns the number of a new one. */
uint64_t retention_next_generation(struct retention *retention, enum ring_kind ring);

/* The size at which a generation should end, so that deleting one never takes much of a ring's history. */
uint64_t retention_generation_size(struct retention *retention, enum ring_kind ring);

/* Charges the growth of a segment in the ring's current generation. -ENOSPC if no room can be made. */
int retention_charge_segment(struct retention *retention, enum ring_kind ring, uint64_t old_size, uint64_t new_size);

/* How much has been written to all rings. */
uint64_t retention_written_bytes(struct retention *retention);

/* Keeps an object for as long as the current generation of samples. */
void retention_refer(struct retention *retention, const char *key);

bool retention_has_object(struct retention *retention, const char *key, enum object_part part);

/* For object_writer. The first returns false if nothing refers to the object. The last deletes an uncommitted part. */
bool retention_begin_object(struct retention *retention, const char *key);
int retention_charge_object(struct retention *retention, enum object_part part, uint64_t old_size, uint64_t new_size);
void retention_end_object(struct retention *retention, const char *key, enum object_part part, uint64_t size,
                          bool committed);

/* A number that no run in the store has had. */
uint32_t retention_next_run(struct retention *retention);

/* Writes or replaces a run's file, within the budget. */
int retention_write_run(struct retention *retention, uint32_t run, const struct bytes *contents);

/* Adds to a run's file, within the budget. */
int retention_append_to_run(struct retention *retention, uint32_t run, const struct bytes *contents);

/* The id of the oldest run that has not been deleted; 0 if there is none. */
uint32_t retention_oldest_run(struct retention *retention);

int retention_write_run_index(struct retention *retention, const struct bytes *contents);

/* Reserves room for a bundle, evicting the oldest imported runs if necessary. -ENOSPC if it cannot fit. */
int retention_begin_bundle(struct retention *retention, uint64_t size);

/* If `committed`, attaches the bundle to its run, which has been written. Otherwise deletes the bundle. */
void retention_end_bundle(struct retention *retention, uint32_t run, uint64_t size, bool committed);

/* The smallest budget that holds the kept runs. */
uint64_t retention_size_for_kept(struct retention *retention);

/* Protects a run from eviction. -ENOSPC if the budget cannot hold it with a bundle of `bundle_size` more. */
int retention_keep_run(struct retention *retention, uint32_t id, uint64_t bundle_size);

/* Deletes a run, kept or not. */
void retention_forget_run(struct retention *retention, uint32_t id);

/* Reserves room for a file, which is then written under its name with OBJECT_SCRATCH_SUFFIX. A run's bundle needs its
 * summary first. -ENOENT without that or the run, -EEXIST if the run has the file, and -ENOSPC if it cannot fit. */
int retention_begin_derived(struct retention *retention, struct derived_file file, uint64_t size);

/* Puts that file in place if it is complete and its run still exists, and else deletes it. */
int retention_end_derived(struct retention *retention, struct derived_file file, uint64_t size, bool is_complete);

/* Deletes the rollup files that have been packed into others. Those others must be synced. */
void retention_delete_packed(struct retention *retention);
