/* What --run adds to a plan: which run it is, which of its time counts, and what to say of how it was recorded. */
#pragma once

#include "query/plan/query_plan.h"

/* Finds a run by id, by name (the newest) or as "last" (the caller's newest). `answer`, which may be NULL, hears of
 * damaged runs that may have had the name. */
int run_find(const struct store *store, const char *wanted, struct answer *answer, struct run **ret_run,
             GError **error);

/* Sets the plan's ranges. Fails if the selection names a part that the run does not have. */
int plan_run_choose_ranges(struct query_plan *plan, GError **error);

/* Unselects the shards of CPUs that were off line for the run, unless they were asked for. Nothing is missing there. */
void plan_run_leave_out_off_line(struct query_plan *plan);

/* Notes the run's CPUs that have no shard, and gives those that were recorded a gap in each of `rings`. */
void plan_run_find_missing_cores(struct query_plan *plan, unsigned rings);

/* Names the plan's run in the answer, and repeats its notes. */
void plan_run_note(struct query_plan *plan, unsigned rings);

/* Widens `selected` to the iterations that it lies in, with their delay. */
struct range plan_run_whole(const struct query_plan *plan, struct range selected);

/* The position among the plan's iterations of the last that began by a time on the run's clock; else 0. */
unsigned plan_run_iteration_at(const struct query_plan *plan, int64_t time_ns);

/* What `run` counted of an event in an iteration; NULL if it did not, or if that includes a delay. */
json_object *plan_run_counted(json_object *iteration, const char *event);

/* Why a gate cannot pass the plan's run, whatever it measures; or NULL. */
const char *plan_run_why_unfinished(const struct query_plan *plan);
