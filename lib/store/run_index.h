/* The id of the newest run of each name and of each user. The index outlives a run's file, so that an older run is not
 * mistaken for the newest after that is deleted. */
#pragma once

#include "store/run.h"

/* NULL if the store has none, or it is damaged. The other functions accept NULL. */
json_object *run_index_read(const struct store *store);

/* Each is 0 if the index does not know. */
uint32_t run_index_newest(json_object *index);
uint32_t run_index_newest_named(json_object *index, const char *name);
uint32_t run_index_newest_of_user(json_object *index, int64_t uid);

/* A copy of `old` with a run added, and without the ids below `oldest`. NULL if `old` already has the run. */
json_object *run_index_with(json_object *old, const struct run *run, uint32_t oldest);

/* A copy of `old` in which a run is marked as deleted on purpose, and is no longer the newest of its name or user. */
json_object *run_index_without(json_object *old, uint32_t id);

bool run_index_is_forgotten(json_object *index, uint32_t id);
