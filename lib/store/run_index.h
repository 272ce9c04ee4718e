/* The id of the newest run of each name and of each user. It outlives a run's file, so that an older run cannot pass
 * for one that was deleted. */
#pragma once

#include "store/run.h"

/* NULL if the store has none, or it is damaged. The other functions accept that. */
json_object *run_index_read(const struct store *store);

/* Each is 0 if the index does not know. */
uint32_t run_index_newest(json_object *index);
uint32_t run_index_newest_named(json_object *index, const char *name);
uint32_t run_index_newest_of_user(json_object *index, int64_t uid);

/* Adds a run to the store's index, unless it is there, and drops those that the budget has deleted. */
void run_index_add(struct retention *retention, const struct run *run);
