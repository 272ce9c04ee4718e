/* What --run adds to a scope: which run it is, which of its time counts, and what to say of how it was recorded. */
#pragma once

#include "query/plan/query_plan.h"

/* Finds a run by id, by name (the newest) or as "last" (the caller's newest). `answer`, which may be NULL, hears of
 * damaged runs that may have had the name. */
int run_find(const struct store *store, const char *wanted, struct answer *answer, struct run **ret_run,
             GError **error);

/* Sets the scope's ranges. Fails if the selection names a part that the run does not have. */
int run_scope_choose_ranges(struct scope *scope, GError **error);

/* Unselects the shards of CPUs that were off line for the run, unless they were asked for. Nothing is missing there. */
void run_scope_leave_out_off_line(struct scope *scope);

/* Notes the run's CPUs that have no shard, and gives those that were recorded a gap in each of `rings`. */
void run_scope_find_missing_cores(struct scope *scope, unsigned rings);

/* Names the scope's run in the answer, and repeats its notes. */
void run_scope_note(struct scope *scope, unsigned rings);

/* Widens `selected` to the iterations that it lies in, with their delay. */
struct range run_scope_whole(const struct scope *scope, struct range selected);

/* The position among the scope's iterations of the last that began by a time on the run's clock; else 0. */
unsigned run_scope_iteration_at(const struct scope *scope, int64_t time_ns);

/* What `run` counted of an event in an iteration; NULL if it did not, or if that includes a delay. */
json_object *run_scope_counted(json_object *iteration, const char *event);
